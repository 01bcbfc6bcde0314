zero_if_small:
	s_waitcnt vmcnt(0) expcnt(0) lgkmcnt(0)
	v_cmp_gt_u32_e32 vcc_lo, 6, v0
	v_mov_b32_e32 v0, s0
	s_and_saveexec_b32 s0, vcc_lo
	v_mov_b32_e32 v0, 0
	s_or_b32 exec_lo, exec_lo, s0
	s_setpc_b64 s[30:31]
