widen48:
	s_waitcnt vmcnt(0) expcnt(0) lgkmcnt(0)
	v_lshlrev_b64 v[0:1], 16, v[0:1]
	s_delay_alu instid0(VALU_DEP_1)
	v_ashrrev_i64 v[0:1], 16, v[0:1]
	s_setpc_b64 s[30:31]
