widen48:
	s_waitcnt vmcnt(0) expcnt(0) lgkmcnt(0)
	v_bfe_i32 v1, v0, 0, 16
	s_setpc_b64 s[30:31]
