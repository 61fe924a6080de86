"""A damaged model runs or is refused with kirsch.Error. KIRSCH_TEST_SCALE makes this a fuzzer."""

from contextlib import suppress

import numpy as np
import onnx
import pytest
from test_onnx import convolutional_model, floats, transformer_model
from test_onnx_conformance import current_cases

import kirsch
import kirsch.onnx

ODD_NUMBERS = [0, 1, 2, 3, -1, -2, -5, 17, 2**31, 2**63 - 1, -(2**63)]


def pick(generator, items):
    return items[generator.integers(len(items))]


def with_a_byte_changed(generator, whole):
    data = bytearray(whole)
    data[generator.integers(len(data))] = generator.integers(256)
    return bytes(data)


def fields_of(message):
    for field, value in message.ListFields():
        is_message = field.type == field.TYPE_MESSAGE
        is_list = hasattr(value, "append")
        if is_list or not is_message:
            yield message, field.name
        if is_message:
            for inner in value if is_list else [value]:
                yield from fields_of(inner)


def with_a_field_changed(generator, whole):
    """Protocol Buffers still reads it, so that the damage reaches the operators."""
    model = onnx.ModelProto.FromString(whole)
    fields = list(fields_of(model))
    texts = [value for each in fields if isinstance(value := getattr(*each), str)]
    message, name = pick(generator, fields)
    old = getattr(message, name)

    def other(value):
        if isinstance(value, int | float):
            return pick(generator, ODD_NUMBERS)
        return pick(generator, texts) if isinstance(value, str) else value[:-1]

    # A number may not fit its field.
    with suppress(ValueError):
        if not hasattr(old, "append"):
            setattr(message, name, other(old))
        elif (way := generator.integers(3)) == 0:
            old.append(pick(generator, old))
        elif way == 1 or hasattr(old, "add"):
            del old[int(generator.integers(len(old)))]
        else:
            old[int(generator.integers(len(old)))] = other(old[0])
    return model.SerializeToString()


def test_files_that_are_not_whole_models(tmp_path):
    whole = transformer_model().SerializeToString()
    path = tmp_path / "m.onnx"
    for data in (b"", b"not a model", whole[: len(whole) // 2]):
        path.write_bytes(data)
        with pytest.raises(kirsch.Error, match="m.onnx is damaged"):
            kirsch.onnx.load(path)
    with pytest.raises(kirsch.Error, match="no such file"):
        kirsch.onnx.load(tmp_path / "absent.onnx")


def test_damaged_models_run_or_are_refused(tmp_path, seeds):
    networks = [
        (transformer_model().SerializeToString(), [np.array([[1, 2]])]),
        (convolutional_model().SerializeToString(), [floats(1, 3, 9, 11)]),
    ]
    # A loop whose end is damaged may never end.
    operators = [(whole, data_sets[0][0]) for _, whole, data_sets in current_cases() if b"Loop" not in whole]
    path = tmp_path / "m.onnx"
    ran, faults = 0, []
    for seed in seeds(600):
        generator = np.random.default_rng(seed)
        whole, inputs = pick(generator, networks if seed % 8 == 0 else operators)
        names = [value.name for value in onnx.ModelProto.FromString(whole).graph.input]
        path.write_bytes(pick(generator, [with_a_byte_changed, with_a_field_changed])(generator, whole))
        try:
            kirsch.onnx.load(path).run(dict(zip(names, inputs, strict=True)))
            ran += 1
        except kirsch.Error:
            pass
        except Exception as error:
            faults.append(f"seed {seed}: {error!r}")
    assert not faults
    assert 0.1 < ran / len(seeds(600)) < 0.9
