<?xml version='1.0' encoding='UTF-8'?>
<debug source="model">
<table name="perf_debug">
<![CDATA[
"id","ifm_shape_n","ifm_shape_h","ifm_shape_w","ifm_shape_c","ifm2_shape_n","ifm2_shape_h","ifm2_shape_w","ifm2_shape_c","ofm_shape_n","ofm_shape_h","ofm_shape_w","ofm_shape_c","ifm_slice_n","ifm_slice_h","ifm_slice_w","ifm_slice_c","ifm2_slice_n","ifm2_slice_h","ifm2_slice_w","ifm2_slice_c","ofm_slice_n","ofm_slice_h","ofm_slice_w","ofm_slice_c","ifm_offset_n","ifm_offset_h","ifm_offset_w","ifm_offset_c","ifm2_offset_n","ifm2_offset_h","ifm2_offset_w","ifm2_offset_c","ofm_offset_n","ofm_offset_h","ofm_offset_w","ofm_offset_c","ifm_strides_n","ifm_strides_h","ifm_strides_w","ifm_strides_c","ifm2_strides_n","ifm2_strides_h","ifm2_strides_w","ifm2_strides_c","ofm_strides_n","ofm_strides_h","ofm_strides_w","ofm_strides_c","ifm_stripe_n","ifm_stripe_h","ifm_stripe_w","ifm_stripe_c","ifm2_stripe_n","ifm2_stripe_h","ifm2_stripe_w","ifm2_stripe_c","ofm_stripe_n","ofm_stripe_h","ofm_stripe_w","ofm_stripe_c","ifm_memory","ifm2_memory","ofm_memory","ifm_format","ifm2_format","ofm_format","ifm_dtype","ifm2_dtype","ofm_dtype","ifm_pre_buffering","ifm2_pre_buffering","ifm_buffering","ifm2_buffering","transpose_type","reverse_type","time_index","cascade","weight_format","weight_dtype","weight_total_bytes","weight_max_range_bytes","weight_sub_streams","weight_distinct","weight_zero","scales_dtype","scales_total_bytes","scales_max_range_bytes","ofm_depth_slices","weight_pre_buffer","weight_buffering","weight_transfer_cycles","kernel_depth_multiplier","kernel_padding_T","kernel_padding_B","kernel_padding_L","kernel_padding_R","kernel_padding_N","kernel_padding_F","kernel_size_x","kernel_size_y","kernel_size_z","kernel_dilation_x","kernel_dilation_y","kernel_dilation_z","kernel_stride_x","kernel_stride_y","kernel_stride_z","shram_read_efficiency","shram_write_efficiency","shramLut_ac","shramLut_read","shramLut_write","shramFeatureMap_ac","shramFeatureMap_read","shramFeatureMap_write","shramWeights_ac","shramWeights_read","shramWeights_write","shramScales_ac","shramScales_read","shramScales_write","Sram_read_efficiency","Sram_write_efficiency","SramLut_ac","SramLut_read","SramLut_write","SramFeatureMap_ac","SramFeatureMap_read","SramFeatureMap_write","SramWeights_ac","SramWeights_read","SramWeights_write","SramScales_ac","SramScales_read","SramScales_write","OffChipFlash_read_efficiency","OffChipFlash_write_efficiency","OffChipFlashLut_ac","OffChipFlashLut_read","OffChipFlashLut_write","OffChipFlashFeatureMap_ac","OffChipFlashFeatureMap_read","OffChipFlashFeatureMap_write","OffChipFlashWeights_ac","OffChipFlashWeights_read","OffChipFlashWeights_write","OffChipFlashScales_ac","OffChipFlashScales_read","OffChipFlashScales_write"
22,1,12,12,8,0,0,0,0,1,12,12,16,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,1,1,1,1,0,0,0,0,1,1,1,1,1,12,12,8,0,0,0,0,1,12,12,16,"Sram","","Sram","NHWC","","NHCWB16","Int8","","Int8",0,"","None","","None","None",0,0,"Default","UInt8",1216,1376,1,74,398,"","","","0|16","","","",1,1,1,1,1,0,0,3,3,0,1,1,0,1,1,0,"1.000000","1.000000","","","","","","","","","","","","","1.000000","1.000000","","","",504,1728,2304,0,0,0,0,0,0,"1.000000","1.000000","","","",0,0,0,2432,2432,0,320,320,0
27,1,12,12,16,0,0,0,0,1,12,12,16,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,1,1,1,1,0,0,0,0,1,1,1,1,1,12,12,16,0,0,0,0,1,12,12,16,"Sram","","Sram","NHCWB16","","NHCWB16","Int8","","Int8",0,"","None","","None","None",2,0,"Default","UInt8",2400,2560,1,19,793,"","","","0|16","","","",1,1,1,1,1,0,0,3,3,0,1,1,0,1,1,0,"1.000000","1.000000","","","","","","","","","","","","","1.000000","1.000000","","","",792,4032,2304,0,0,0,0,0,0,"1.000000","1.000000","","","",0,0,0,7200,7200,0,480,480,0
31,1,12,12,16,0,0,0,0,1,12,12,24,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,1,1,1,1,0,0,0,0,1,1,1,1,1,12,12,16,0,0,0,0,1,12,12,24,"Sram","","Sram","NHCWB16","","NHCWB16","Int8","","Int8",0,"","None","","None","None",4,0,"Default","UInt8",3568,3808,1,24,1206,"","","","0|24","","","",1,1,1,1,1,0,0,3,3,0,1,1,0,1,1,0,"1.000000","1.000000","","","","","","","","","","","","","1.000000","1.000000","","","",1584,8064,4608,0,0,0,0,0,0,"1.000000","1.000000","","","",0,0,0,10704,10704,0,720,720,0
35,1,12,12,24,0,0,0,0,1,12,12,16,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,1,1,1,1,0,0,0,0,1,1,1,1,1,12,12,24,0,0,0,0,1,12,12,16,"Sram","","Sram","NHCWB16","","NHCWB16","Int8","","Int8",0,"","None","","None","None",6,0,"Default","UInt8",3600,3760,1,27,1192,"","","","0|16","","","",1,1,1,1,1,0,0,3,3,0,1,1,0,1,1,0,"1.000000","1.000000","","","","","","","","","","","","","1.000000","1.000000","","","",1296,8064,2304,0,0,0,0,0,0,"1.000000","1.000000","","","",0,0,0,10800,10800,0,480,480,0
39,1,12,12,16,0,0,0,0,1,12,12,8,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,1,1,1,1,0,0,0,0,1,1,1,1,1,12,12,16,0,0,0,0,1,12,12,8,"Sram","","Sram","NHCWB16","","NHWC","Int8","","Int8",0,"","None","","None","None",8,0,"Default","UInt8",1216,1296,1,76,401,"","","","0|8","","","",1,1,1,1,1,0,0,3,3,0,1,1,0,1,1,0,"1.000000","1.000000","","","","","","","","","","","","","1.000000","1.000000","","","",720,4608,1152,0,0,0,0,0,0,"1.000000","1.000000","","","",0,0,0,2432,2432,0,160,160,0
]]>
</table>
<table name="perf">
<![CDATA[
"id","source_id","optimised_id","operator","name","staging_usage","op_cycles","npu_cycles","mac_count","shram_ac","Sram_ac","OffChipFlash_ac"
22,1,10,"Conv2D","conv_2d_0",3456,9940,9940,165888,0,504,2752
27,2,9,"Conv2D","conv_2d_1",4608,16108,16108,331776,0,792,7680
31,3,8,"Conv2D","conv_2d_2",6912,23020,23020,497664,0,1584,11424
35,4,7,"Conv2D","conv_2d_3",6912,31372,31372,497664,0,1296,11280
39,5,6,"Conv2D","conv_2d_4",3456,9346,9346,165888,0,720,2592
]]>
</table>
<table name="perf_debug_main">
<![CDATA[
"id","mac_cycles","ao_cycles","cmd_cycles","traversal","ifm_block_n","ifm_block_h","ifm_block_w","ifm_block_c","ofm_block_n","ofm_block_h","ofm_block_w","ofm_block_c"
22,9600,8640,1695,"PartKernel",1,9,14,8,1,7,12,16
27,15744,10368,1932,"PartKernel",1,7,14,16,1,5,12,16
31,22656,12672,1932,"PartKernel",1,7,14,16,1,5,12,16
35,29568,16128,3372,"PartKernel",1,7,14,16,1,5,12,16
39,8832,8064,1962,"PartKernel",1,12,14,16,1,10,12,8
]]>
</table>
<table name="perf_debug_conn">
<![CDATA[
"id","input_op_id","input_index"
22,"-1",0
27,22,0
31,27,0
35,31,0
39,35,0
"-2",39,0
]]>
</table>
<table name="tensors">
<![CDATA[
"id","data_type","memory","usage","start_time","end_time","start_address","end_address","size","format","name"
0,"Int8","Sram","OpLocal",0,1,"0x0","0x480","0x480","NHWC","input0"
3,"Int8","Sram","OpLocal",0,3,"0x900","0x1200","0x900","NHCWB16","conv_2d_0"
6,"Int8","Sram","OpLocal",2,5,"0x0","0x900","0x900","NHCWB16","conv_2d_1"
9,"Int8","Sram","OpLocal",4,7,"0x900","0x1b00","0x1200","NHCWB16","conv_2d_2"
12,"Int8","Sram","OpLocal",6,9,"0x0","0x900","0x900","NHCWB16","conv_2d_3"
15,"Int8","Sram","OpLocal",8,11,"0x900","0xd80","0x480","NHWC","conv_2d_4"
]]>
</table>
<table name="cmdstream">
<![CDATA[
"id"
1
]]>
</table>
<table name="queue">
<![CDATA[
"offset","cmdstream_id","optimised_id","scheduled_id"
288,1,10,22
388,1,9,27
460,1,8,31
548,1,7,35
668,1,6,39
]]>
</table>
<table name="group">
<![CDATA[
"id","group_id"
]]>
</table>
<table name="perf_debug_wd">
<![CDATA[
"id","wd_cycles"
22,""
27,""
31,""
35,""
39,""
]]>
</table>
<table name="optimised">
<![CDATA[
"id","source_id","operator","kernel_w","kernel_h","ofm_w","ofm_h","ofm_d"
1,5,"Conv2D",3,3,12,12,8
2,4,"Conv2D",3,3,12,12,16
3,3,"Conv2D",3,3,12,12,24
4,2,"Conv2D",3,3,12,12,16
5,1,"Conv2D",3,3,12,12,16
6,5,"Conv2D",3,3,12,12,8
7,4,"Conv2D",3,3,12,12,16
8,3,"Conv2D",3,3,12,12,24
9,2,"Conv2D",3,3,12,12,16
10,1,"Conv2D",3,3,12,12,16
]]>
</table>
<table name="source">
<![CDATA[
"id","operator","kernel_w","kernel_h","ofm_w","ofm_h","ofm_d","ext_key"
1,"Conv2D",1,1,12,12,16,0
2,"Conv2D",1,1,12,12,16,1
3,"Conv2D",1,1,12,12,24,2
4,"Conv2D",1,1,12,12,16,3
5,"Conv2D",1,1,12,12,8,4
]]>
</table>
</debug>
