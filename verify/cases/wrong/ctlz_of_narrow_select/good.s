leading_zeros:
	s_waitcnt vmcnt(0) expcnt(0) lgkmcnt(0)
	v_ffbh_u32_e32 v1, v0
	v_min_u32_e32 v1, 32, v1
	v_add_u16_e32 v1, 0xffe8, v1
	v_mov_b32_e32 v2, 0xffff
	v_cmp_eq_u32_e32 vcc, 0, v0
	v_cndmask_b32_e32 v0, v1, v2, vcc
	s_setpc_b64 s[30:31]
