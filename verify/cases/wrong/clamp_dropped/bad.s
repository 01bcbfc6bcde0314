v_add_u32_e32 v0, vcc, 0x100, v0
