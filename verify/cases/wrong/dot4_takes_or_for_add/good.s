odd_sum:
	s_waitcnt vmcnt(0) expcnt(0) lgkmcnt(0)
	v_and_b32_e32 v2, 0xff, v0
	v_and_b32_e32 v3, 0xff, v1
	v_bfe_u32 v0, v0, 8, 8
	v_bfe_u32 v1, v1, 8, 8
	s_delay_alu instid0(VALU_DEP_3) | instskip(NEXT) | instid1(VALU_DEP_1)
	v_mul_u32_u24_e32 v2, v2, v3
	v_or_b32_e32 v2, 1, v2
	s_delay_alu instid0(VALU_DEP_1)
	v_mad_u32_u24 v0, v0, v1, v2
	s_setpc_b64 s[30:31]
