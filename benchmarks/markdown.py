"""Frames as Markdown tables, with the index as the first columns."""


def markdown(frame):
    frame = frame.reset_index()
    lines = [frame.columns, ["---"] * frame.shape[1], *frame.to_numpy()]
    return "\n".join(f"| {' | '.join(map(str, line))} |" for line in lines)


def print_table(table, digits):
    cells = table.map(lambda value: f"{value:,.{digits}f}".replace("nan", ""))
    print(markdown(cells), end="\n\n", flush=True)
