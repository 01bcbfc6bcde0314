leading_zeros:
	s_waitcnt vmcnt(0) expcnt(0) lgkmcnt(0)
	v_ffbh_u32_e32 v0, v0
	s_setpc_b64 s[30:31]
