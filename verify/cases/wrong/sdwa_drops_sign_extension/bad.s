v_mov_b32_e32 v1, 0x14b
v_cmp_class_f32_sdwa s[4:5], v0, v1 src0_sel:WORD_0 src1_sel:DWORD
v_cndmask_b32_e64 v0, 0, 1, s[4:5]
