fill:
	s_waitcnt vmcnt(0) expcnt(0) lgkmcnt(0)
	v_bfrev_b32_e32 v2, -2
	v_mov_b32_e32 v0, s16
	v_or3_b32 v1, v1, v2, s17
	s_setpc_b64 s[30:31]
