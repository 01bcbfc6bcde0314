any_outside:
	v_cmp_gt_u32_e32 vcc, 8, v0
	v_cmp_lt_u32_e64 s[0:1], 8, v1
	s_and_b64 vcc, vcc, s[0:1]
	s_andn2_b64 vcc, exec, vcc
	s_cbranch_vccz .LBB0_2
	s_mov_b32 s0, 1
	s_branch .LBB0_3
.LBB0_2:
	s_mov_b32 s0, 2
	s_branch .LBB0_3
.LBB0_3:
