odd_sum:
	s_waitcnt vmcnt(0) expcnt(0) lgkmcnt(0)
	v_perm_b32 v1, v1, v1, 0xc0c0100
	v_perm_b32 v0, v0, v0, 0xc0c0100
	s_delay_alu instid0(VALU_DEP_1)
	v_dot4_u32_u8 v0, v0, v1, 1
	s_setpc_b64 s[30:31]
