v_cmp_lg_f64_e64 s[4:5], |v[0:1]|, 0
v_mov_b32_e32 v0, s4
v_mov_b32_e32 v1, s5
