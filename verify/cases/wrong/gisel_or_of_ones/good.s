fill:
	s_waitcnt vmcnt(0) expcnt(0) lgkmcnt(0)
	v_or_b32_e32 v0, s17, v1
	v_or_b32_e32 v1, 0x7fffffff, v0
	v_mov_b32_e32 v0, -1
	s_setpc_b64 s[30:31]
