gemcut_unit_test(Vendor GemcutVendor)
