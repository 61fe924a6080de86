"""ONNX's types."""

from dataclasses import dataclass

from ._protobuf import messages

TensorProto = messages.TensorProto

KIR_TYPES: dict[int, str] = {
    TensorProto.BOOL: "bool",
    TensorProto.INT8: "i8",
    TensorProto.INT16: "i16",
    TensorProto.INT32: "i32",
    TensorProto.INT64: "i64",
    TensorProto.UINT8: "u8",
    TensorProto.UINT16: "u16",
    TensorProto.UINT32: "u32",
    TensorProto.UINT64: "u64",
    TensorProto.FLOAT16: "f16",
    TensorProto.BFLOAT16: "bf16",
    TensorProto.FLOAT: "f32",
    TensorProto.DOUBLE: "f64",
    TensorProto.INT4: "i4",
    TensorProto.UINT4: "u4",
    26: "i2",  # The oldest onnx that Kirsch takes has no names for these two.
    25: "u2",
}
FLOAT_CODES = (TensorProto.FLOAT16, TensorProto.BFLOAT16, TensorProto.FLOAT, TensorProto.DOUBLE)


def describe_onnx_type(code: int) -> str:
    return (
        TensorProto.DataType.Name(code).lower() if code in TensorProto.DataType.values() else f"number {code}"
    )


@dataclass(frozen=True)
class ValueType:
    """As a model declares it."""

    code: int  # Of its tensors' elements; 0 if it is not given.
    # A number, a symbolic name, or None for each dimension; None if even the rank is unknown.
    shape: tuple[int | str | None, ...] | None
    wrappers: tuple[str, ...] = ()  # Such as "optional" and "sequence", from the outermost in.

    @staticmethod
    def of(proto: messages.TypeProto) -> "ValueType":
        wrappers = []
        while (kind := proto.WhichOneof("value")) in ("sequence_type", "optional_type"):
            wrappers.append(kind.removesuffix("_type"))
            proto = getattr(proto, kind).elem_type
        if kind != "tensor_type":
            return ValueType(0, None, (*wrappers, (kind or "untyped").removesuffix("_type")))
        tensor = proto.tensor_type
        dims = [
            d.dim_value if d.HasField("dim_value") and d.dim_value >= 0 else str(d.dim_param) or None
            for d in tensor.shape.dim
        ]
        return ValueType(tensor.elem_type, tuple(dims) if tensor.HasField("shape") else None, tuple(wrappers))

    @property
    def dtype(self) -> str:
        return KIR_TYPES[self.code]

    def symbol(self, axis: int) -> str | None:
        """A dimension's name, which is "" if it has none and may vary; None if it is a number."""
        declared = self.shape[axis] if self.shape is not None else None
        return None if isinstance(declared, int) else "" if declared in (None, "?") else declared
