v_bfe_i32 v0, v0, 0, 16
v_mov_b32_e32 v1, 0x14b
v_cmp_class_f32_e32 vcc, v0, v1
v_cndmask_b32_e64 v0, 0, 1, vcc
