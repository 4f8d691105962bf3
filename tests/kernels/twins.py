"""What each kernel computes, in plain Python. A key is bytes with no NUL at its end."""

from bisect import bisect_left, bisect_right
from collections import Counter

from google.protobuf import descriptor_pb2, descriptor_pool, message_factory, timestamp_pb2

WORD = 2**64


def hashed(key, salt):
    mixed = 0
    for number, start in enumerate(range(0, len(key), 8), 1):
        word = int.from_bytes(key[start : start + 8], "little")
        word = word * (pow(0x9E3779B97F4A7C15, number, WORD) ^ salt << 1) % WORD
        mixed = (mixed + (word ^ word >> 32) * pow(0xD1B54A32D192ED03, number, WORD)) % WORD
    mixed = (mixed ^ mixed >> 31) * 0xBF58476D1CE4E5B9 % WORD
    return mixed ^ mixed >> 29


def alphabets_of(keys, width):
    return [sorted({key.ljust(width, b"\0")[column] for key in keys}) for column in range(width)]


def pack(alphabets, width, key):
    """None if it cannot be packed. A column's bits never straddle two words."""
    if len(key) > width:
        return None
    key, raw = key[: len(alphabets)], key[len(alphabets) :]
    words = [""]
    for alphabet, byte in zip(alphabets, key.ljust(len(alphabets), b"\0"), strict=True):
        if byte not in alphabet:
            return None
        size = (len(alphabet) - 1).bit_length()
        if len(words[-1]) + size > 64:
            words.append("")
        words[-1] += f"{alphabet.index(byte):0{size}b}" if size else ""
    packed = b"".join(int(word.ljust(64, "0"), 2).to_bytes(8) for word in words)
    size = max(8, len(packed) - (64 - len(words[-1])) // 8) if alphabets else 0
    return (packed[:size] + raw).rstrip(b"\0")


def fold(pairs):
    totals = Counter()
    for key, sign in pairs:
        totals[key] += sign
    return [(key, max(-127, min(total, 127))) for key, total in sorted(totals.items()) if total]


def merge(old, new, as_set):
    merged = fold([*old, *new])
    return None if as_set and any(sign != 1 for _, sign in merged) else merged


def slots_between(bounds, keys):
    return [bisect_right(bounds, key) for key in keys]


def grouped(slots, count):
    order = sorted(range(len(slots)), key=slots.__getitem__)
    return order, [sum(slot < each for slot in slots) for each in range(count + 1)]


def count_before(members, needles):
    return [bisect_left(members, needle) for needle in needles]


def find(members, probes, head_bytes, gap_bytes):
    end = head_bytes + gap_bytes
    gaps = {key[:head_bytes] + key[end:]: key[head_bytes:end] for key in members}
    return [b"\1" + gaps[probe] if probe in gaps else bytes(1 + gap_bytes) for probe in probes]


def between(members, start, stop):
    return members[start:stop]


def windows(members, centres, radius, view_bytes):
    keys, spans = [], []
    for centre in centres:
        place = bisect_left(members, centre)
        near = range(max(place - radius, 0), min(place + radius + 1, len(members)))
        own = [at for at in near if members[at][:view_bytes] == centre[:view_bytes]]
        before = sum(at < place for at in own)
        keys += [members[at] for at in own]
        spans.append([place - before, before, len(own)])
    return keys, spans


def numbered(parts, spans, tie_bytes, is_dense):
    rows = []
    for part, start, length, first_rank, first_position in spans:
        window = parts[part][start : start + length]
        ties = [key[:tie_bytes] if tie_bytes else at for at, key in enumerate(window)]
        for at, key in enumerate(window):
            first = ties.index(ties[at])
            shared = first_position + first if first else first_rank
            rank = first_rank + len(set(ties[:first])) if is_dense else shared
            rows.append((key, rank, first_position + at))
    return rows


def printable_column(texts, shortest, longest):
    encoded = [text.encode() for text in texts]
    has_control = any(ord(each) < 32 or 127 <= ord(each) < 160 for each in "".join(texts))
    fits = all(shortest <= len(each) <= longest for each in encoded)
    return encoded if fits and not has_control else None


def split_lines(lines):
    return lines.split(b"\n")


def split_integers(text):
    return list(map(int, text.split(b",")))


def _sheet_type():
    """The twin of the encoders is protobuf itself, on a message with each kind of field."""
    kinds = descriptor_pb2.FieldDescriptorProto
    file = descriptor_pb2.FileDescriptorProto(name="twins.proto", syntax="proto2")
    file.dependency.append(timestamp_pb2.DESCRIPTOR.name)
    row, sheet = file.message_type.add(name="Row"), file.message_type.add(name="Sheet")
    for name, number, kind in (
        ("text", 1, "STRING"),
        ("whole", 2, "INT64"),
        ("part", 99, "DOUBLE"),
        ("flag", 100, "BOOL"),
    ):
        row.field.add(name=name, number=number, type=f"TYPE_{kind}", label=kinds.LABEL_OPTIONAL)
    row.field.add(
        name="inner", number=200, type="TYPE_MESSAGE", type_name="Row", label=kinds.LABEL_OPTIONAL
    )
    row.field.add(name="at", number=201, type_name=".google.protobuf.Timestamp")
    for name, number, kind in ("wholes", 202, "INT64"), ("texts", 203, "STRING"):
        row.field.add(name=name, number=number, type=f"TYPE_{kind}", label=kinds.LABEL_REPEATED)
    repeated = {"label": kinds.LABEL_REPEATED}
    packed = repeated | {"options": {"packed": True}}
    sheet.field.add(name="rows", number=7, type="TYPE_MESSAGE", type_name="Row", **repeated)
    sheet.field.add(name="sheets", number=300, type="TYPE_MESSAGE", type_name="Sheet", **repeated)
    sheet.field.add(name="texts", number=20, type="TYPE_STRING", **repeated)
    sheet.field.add(name="plain", number=3, type="TYPE_INT64", **packed)
    sheet.field.add(name="zigzag", number=2**29 - 1, type="TYPE_SINT64", **packed)
    pool = descriptor_pool.DescriptorPool()
    pool.AddSerializedFile(timestamp_pb2.DESCRIPTOR.serialized_pb)
    pool.Add(file)
    return message_factory.GetMessageClass(pool.FindMessageTypeByName("Sheet"))


Sheet = _sheet_type()
