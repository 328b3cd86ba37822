"""Draws synthetic baskets, and writes them in every layout and dialect that fimdist knows."""

import csv
import io
import uuid
from itertools import chain

ITEMS = {
    "words": ["tea", "jam", "oat", "fig", "rye", "egg", "ham", "oil", "nut", "cod", "pie", "ale"],
    "names": [
        *("whole milk", "rye bread", "Coca-Cola", "rolls/buns", "7up", "crème fraîche", "牛乳"),
        *("tea, green", "Ben & Jerry's", '12" pizza', "cola 0,5l", "oat milk"),
    ],
    "numbers": [str(n) for n in (2, 3, 7, 9, 14, 25, 38, 40, 41, 50, 117, 1024)],
    "codes": [f"P{n:03}" for n in range(7, 91, 7)],
}
IDS = {
    "from 0": lambda n, random: str(n),
    "from 1": lambda n, random: str(n + 1),
    "invoices": lambda n, random: str(536365 + 3 * n),
    "codes": lambda n, random: f"INV{n}",
    "shuffled": lambda n, random: str(random.randrange(10**8, 10**9)),
    "uuids": lambda n, random: str(uuid.UUID(int=random.getrandbits(128))),
    "times": lambda n, random: f"2024-01-31 10:{n // 60:02}:{n % 60:02}",
    "people": lambda n, random: "bdfgklmnprst"[n % 12] + "aeiou"[n // 12] + "ny",
}
HEADERS = [["goods", "bought"], ["Items"], ["products"], ["Our sales in May"], ["was", "gekauft"]]
NAMES = [["order", "products"], ["InvoiceNo", "StockCode"], ["wer", "was"], ["TID", "Items"]]


class Shop:
    """Each method is a layout: it gives the rows of a file that holds `baskets`."""

    HEADERLESS = (
        "plain",
        "padded",
        "padded_with_na",
        "ids_first",
        "lines",
        "quest_lines",
        "joined",
        "joined_alone",
    )

    def __init__(self, random, items=None):
        self.random = random
        self.items = ITEMS[items or random.choice(list(ITEMS))]
        sizes = [1, 4, *(random.randint(1, 5) for _ in range(random.choice([10, 20, 50])))]
        random.shuffle(sizes)
        self.baskets = [random.sample(self.items, size) for size in sizes]
        if random.random() < 0.5:
            self.baskets = [sorted(basket, key=self.items.index) for basket in self.baskets]
        make_id = IDS[random.choice(list(IDS))]
        self.ids = [make_id(n, random) for n in range(len(sizes))]
        self.width = max(sizes)

    def plain(self):
        return self.baskets

    def padded(self, mark=""):
        return [basket + [mark] * (self.width - len(basket)) for basket in self.baskets]

    def padded_with_na(self):
        return self.padded(self.random.choice(["NA", "NaN", "NULL", "0"]))

    def ids_first(self):
        return self._keyed(self.random.choice([self.plain, self.padded])())

    def header(self):
        return [self.random.choice(HEADERS), *self.baskets]

    def header_and_ids(self):
        return [self.random.choice(NAMES), *self._keyed(self.baskets)]

    def numbered_header(self):
        stem = self.random.choice(["Item ", "V", "product_"])
        return [[f"{stem}{n + 1}" for n in range(self.width)], *self.padded()]

    def as_r_saves_it(self):
        rows = [[str(n + 1), *row] for n, row in enumerate(self.padded("NA"))]
        return [["", *(f"V{n + 1}" for n in range(self.width))], *rows]

    def as_pandas_saves_it(self):
        rows = [[str(n), *row] for n, row in enumerate(self.padded())]
        return [["", *map(str, range(self.width))], *rows]

    def catalogue(self):
        """Not of numbers, since the files of FIMI have no header."""
        self.__init__(self.random, self.random.choice(["words", "names", "codes"]))
        return [self.items, *self.baskets]

    def lines(self):
        lines = [[key, item] for key, *basket in self._keyed(self.baskets) for item in basket]
        if self.random.random() < 0.3:
            self.random.shuffle(lines)
        return lines

    def lines_with_header(self):
        return [self.random.choice(NAMES), *self.lines()]

    def lines_with_more_columns(self):
        rows = [["2024-01-31", *line, str(self.random.randint(1, 3))] for line in self.lines()]
        return [["Date", *self.random.choice(NAMES), "Quantity"], *rows]

    def quest_lines(self):
        return [[key, key, item] for key, item in self.lines()]

    def joined(self):
        mark = self.random.choice([";", "|", "; ", " "] if self._are_words else [";", "|"])
        return self._keyed([mark.join(basket)] for basket in self.baskets)

    def joined_with_header(self):
        return [self.random.choice(NAMES), *self.joined()]

    def joined_alone(self):
        return [[("," if self._are_words else "|").join(basket)] for basket in self.baskets]

    def onehot(self):
        yes, no = self.random.choice([("1", "0"), ("True", "False"), ("1", ""), (None, "0")])
        rows = [[(yes or i) if i in basket else no for i in self.items] for basket in self.baskets]
        return [self.items, *rows]

    def onehot_with_ids(self):
        names, *rows = self.onehot()
        return [[self.random.choice(NAMES)[0], *names], *self._keyed(rows)]

    def quantities(self):
        rows = [
            [str(self.random.randint(1, 4) * (i in b)) for i in self.items] for b in self.baskets
        ]
        return [self.items, *rows]

    @property
    def _are_words(self):
        return all(map(str.isalnum, self.items))

    def _keyed(self, rows):
        return [[key, *row] for key, row in zip(self.ids, rows, strict=True)]

    def saved(self, rows, like=None):
        """The rows as text in some dialect, and a file name that goes with it."""
        dialects = [(",", "csv"), (";", "csv"), ("\t", "tsv"), (",", "txt"), (", ", "txt")]
        if all(cell.isalnum() for cell in chain(*like or rows)):
            dialects += [(" ", "dat"), (" ", "txt")]
        (sep, suffix), text = self.random.choice(dialects), io.StringIO()
        quoting = csv.QUOTE_ALL if sep != " " and self.random.random() < 0.2 else csv.QUOTE_MINIMAL
        ending = self.random.choice(["\n", "\r\n"])
        spaced = [[row[0], *(sep[1:] + cell for cell in row[1:])] for row in rows]
        csv.writer(text, delimiter=sep[0], lineterminator=ending, quoting=quoting).writerows(spaced)
        return self.random.choice(["", "\ufeff"]) + text.getvalue(), f"shop.{suffix}"


LAYOUTS = [name for name in vars(Shop) if name[0] != "_" and name.islower() and name != "saved"]
