<?xml version='1.0' encoding='UTF-8'?>
<debug source="model.tflite" optimised="model_vela.tflite">
  <table name='source'><![CDATA["id","operator","kernel_w","kernel_h","ofm_w","ofm_h","ofm_d","ext_key"
0,"Conv2DBias",3,3,12,12,16,0
1,"Conv2DBias",3,3,12,12,16,1
2,"Conv2DBias",3,3,12,12,24,2
3,"Conv2DBias",3,3,12,12,16,3
4,"Conv2DBias",3,3,12,12,8,4
]]></table>
  <table name='optimised'><![CDATA["id","source_id","operator","kernel_w","kernel_h","ofm_w","ofm_h","ofm_d"
0,0,"Conv2DBias",3,3,12,12,16
1,1,"Conv2DBias",3,3,12,12,16
2,2,"Conv2DBias",3,3,12,12,24
3,3,"Conv2DBias",3,3,12,12,16
4,4,"Conv2DBias",3,3,12,12,8
]]></table>
  <table name='queue'><![CDATA["offset","cmdstream_id","optimised_id"
328,0,0
452,0,1
564,0,2
700,0,3
856,0,4
]]></table>
  <table name='cmdstream'><![CDATA["id","file_offset"
0,13968
]]></table>
</debug>
