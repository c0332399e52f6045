// A miniature dialect with one op for each thing that the reader must understand. It declares the
// few ODS classes that it uses, so that it needs llvm-tblgen and nothing of MLIR.

def ins;
def outs;
def region;

class Type;
class Optional<Type type> : Type { Type baseType = type; }
class Variadic<Type type> : Type { Type baseType = type; }
class OpVariable<Type type> { Type constraint = type; }
class Arg<Type type> : OpVariable<type>;

class Attr;
class OptionalAttr<Attr attr> : Attr { Attr baseAttr = attr; }
class AnyAttrOf<list<Attr> attrs> : Attr { list<Attr> allowedAttributes = attrs; }

class Region;
class VariadicRegion<Region each> : Region { Region baseRegion = each; }

class Trait;
class HasParent<string name> : Trait { string parent = name; }

def AnyRegion : Region;
def F64Attr : Attr;
def I64Attr : Attr;
def StrAttr : Attr;
def AnyTorchOptionalTensorType : Type;
def AnyTorchScalarType : Type;
def AnyTorchTensorType : Type;
def AnyTorchType : Type;
def Torch_IntType : Type;

class Torch_Op<string mnemonic, list<Trait> opTraits = []> {
  string opName = mnemonic;
  list<Trait> traits = opTraits;
  dag arguments = (ins);
  dag results = (outs);
  dag regions = (region);
}

def Add : Torch_Op<"aten.add.Tensor"> {
  let arguments = (ins AnyTorchTensorType:$self, AnyTorchTensorType:$other,
                       AnyTorchScalarType:$alpha);
  let results = (outs AnyTorchOptionalTensorType:$result);
}

def Blend : Torch_Op<"toy.blend"> {
  let arguments = (ins StrAttr:$mode, Arg<Torch_IntType>:$from, Torch_IntType:$default,
                       Optional<AnyTorchTensorType>:$mask, OptionalAttr<I64Attr>:$seed);
  let results = (outs Torch_IntType:$count);
}

def Call : Torch_Op<"call"> {
  let arguments = (ins Variadic<AnyTorchType>:$inputs, AnyAttrOf<[F64Attr, I64Attr]>:$cost);
  let results = (outs Variadic<AnyTorchType>:$outputs);
  let regions = (region VariadicRegion<AnyRegion>:$bodies);
}

def Repeat : Torch_Op<"toy.repeat"> {
  let regions = (region AnyRegion:$body);
}

def Yield : Torch_Op<"toy.repeat.yield", [HasParent<"Repeat">]>;

def Global : Torch_Op<"toy.global"> {
  let arguments = (ins StrAttr:$sym_name);
}
