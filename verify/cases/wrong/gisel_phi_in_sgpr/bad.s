zero_if_small:
	s_waitcnt vmcnt(0) expcnt(0) lgkmcnt(0)
	s_mov_b32 s1, exec_lo
	v_cmpx_ge_u32_e32 5, v0
	s_mov_b32 s0, 0
	s_or_b32 exec_lo, exec_lo, s1
	v_mov_b32_e32 v0, s0
	s_setpc_b64 s[30:31]
