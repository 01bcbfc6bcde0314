v_cmp_lt_u64_e64 s0, s[0:1], s[2:3]
s_cmp_lt_i32 s16, s17
s_cselect_b32 s1, -1, 0
s_xor_b32 s0, s0, s1
s_and_b32 s0, s0, exec_lo
s_addc_u32 s0, s16, s17
v_mov_b32_e32 v0, s0
