s_movk_i32 s4, 0x100
v_add_u32_e64 v0, s[4:5], v0, s4 clamp
