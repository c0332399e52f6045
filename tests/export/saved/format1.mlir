#loc = loc("model.py":13:0)
#loc4 = loc("inputs.x"(#loc))
module attributes {pi.signature = "{\22format\22:1,\22entry_points\22:{\22forward\22:{\22inputs\22:[[\22inputs.x\22,[\22batch\22,4],\22float32\22,\22argument\22]],\22results\22:[[\22result.y\22,[\22batch\22,3],\22float32\22,\22tensor\22]],\22arguments\22:{\22node\22:\22tuple\22,\22items\22:[{\22node\22:\22dict\22,\22items\22:[{\22node\22:\22dict\22,\22items\22:[{\22leaf\22:0}],\22keys\22:[\22x\22]}],\22keys\22:[\22inputs\22]},{\22node\22:\22dict\22,\22items\22:[],\22keys\22:[]}]},\22result\22:{\22node\22:\22dict\22,\22items\22:[{\22leaf\22:0}],\22keys\22:[\22y\22]},\22checks\22:[]}},\22dims\22:{\22batch\22:[1,8]},\22parameters\22:[[\22fc.weight\22,[3,4],\22float32\22,\22weight\22]],\22aliases\22:{}}"} {
  ml_program.global private mutable @total(dense<0.000000e+00> : tensor<3xf32>) : tensor<3xf32> loc(#loc)
  ml_program.global private @fc.weight(#flow.parameter.named<"model"::"fc.weight"> : tensor<3x4xf32>) : tensor<3x4xf32> loc(#loc3)
  func.func @forward(%arg0: !torch.vtensor<[?,4],f32> {pi.name = "inputs.x"} loc("inputs.x"(#loc))) -> !torch.vtensor<[?,3],f32> {
    %0 = torch.vtensor.literal(dense_resource<literal> : tensor<100xf32>) : !torch.vtensor<[100],f32> loc(#loc2)
    %int0 = torch.constant.int 0 loc(#loc2)
    %int1 = torch.constant.int 1 loc(#loc2)
    %total = ml_program.global_load @total : tensor<3xf32> loc(#loc2)
    %1 = torch_c.from_builtin_tensor %total : tensor<3xf32> -> !torch.vtensor<[3],f32> loc(#loc2)
    %fc.weight = ml_program.global_load_const @fc.weight : tensor<3x4xf32> loc(#loc3)
    %2 = torch_c.from_builtin_tensor %fc.weight : tensor<3x4xf32> -> !torch.vtensor<[3,4],f32> loc(#loc3)
    %none = torch.constant.none loc(#loc3)
    %3 = torch.aten.select.int %0, %int0, %int1 : !torch.vtensor<[100],f32>, !torch.int, !torch.int -> !torch.vtensor<[],f32> loc(#loc2)
    %4 = torch.aten.add.Tensor %1, %3, %int1 : !torch.vtensor<[3],f32>, !torch.vtensor<[],f32>, !torch.int -> !torch.vtensor<[3],f32> loc(#loc2)
    %5 = torch.aten.linear %arg0, %2, %none : !torch.vtensor<[?,4],f32>, !torch.vtensor<[3,4],f32>, !torch.none -> !torch.vtensor<[?,3],f32> loc(#loc3)
    %6 = torch.aten.add.Tensor %5, %4, %int1 : !torch.vtensor<[?,3],f32>, !torch.vtensor<[3],f32>, !torch.int -> !torch.vtensor<[?,3],f32> loc(#loc1)
    %7 = torch_c.to_builtin_tensor %4 : !torch.vtensor<[3],f32> -> tensor<3xf32> loc(#loc)
    ml_program.global_store @total = %7 : tensor<3xf32> loc(#loc)
    return %6 : !torch.vtensor<[?,3],f32> loc(#loc)
  } loc(#loc)
} loc(#loc)
#loc1 = loc("model.py":11:0)
#loc2 = loc("model.py":10:0)
#loc3 = loc("fc"(#loc1))

{-#
  dialect_resources: {
    builtin: {
      literal: "0x04000000000000000000803F0000004000004040000080400000A0400000C0400000E0400000004100001041000020410000304100004041000050410000604100007041000080410000884100009041000098410000A0410000A8410000B0410000B8410000C0410000C8410000D0410000D8410000E0410000E8410000F0410000F84100000042000004420000084200000C4200001042000014420000184200001C4200002042000024420000284200002C4200003042000034420000384200003C4200004042000044420000484200004C4200005042000054420000584200005C4200006042000064420000684200006C4200007042000074420000784200007C42000080420000824200008442000086420000884200008A4200008C4200008E42000090420000924200009442000096420000984200009A4200009C4200009E420000A0420000A2420000A4420000A6420000A8420000AA420000AC420000AE420000B0420000B2420000B4420000B6420000B8420000BA420000BC420000BE420000C0420000C2420000C4420000C642"
    }
  }
#-}
