"""Reading a file into plain lists."""

from covary.inputs.files import File, open_files


def read(source, wanted=(), labels=(), **options):
    files = open_files(File(source, **options), wanted, labels)
    columns = {name: [] for name in [*wanted, *labels] or files.names}
    for table, _, _ in files.read(list(columns)):
        for name, values in columns.items():
            values += table[name].to_pylist()
    return columns
