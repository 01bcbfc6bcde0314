s_cmp_le_i32 s0, 25
s_cselect_b32 s2, 1, 0
s_cmp_eq_u32 s0, s1
s_cselect_b32 s0, 1, 0
s_or_b32 s0, s2, s0
s_bfe_i32 s0, s0, 0x10000
v_mov_b32_e32 v0, s0
