"""Short programs as students and researchers type them.

These shapes are model-written, and are kept apart for testing the warnings: do not tune on them.
In a shape, `{3}` stands for a random number of three digits, and `{5:40}` for one from 5 to 40.
"""

import random
import re
from collections.abc import Iterator

SHAPES: dict[str, str] = {
    # One or two operations.
    "calculator sum": "{3} + {3}",
    "calculator product": "{2}*{2}",
    "hard product": "print({4} * {3})",
    "below zero": "print({2} - {3})",
    "age": "year = {2020:2030}\nborn = {1935:2015}\nage = year - born\nprint(age)",
    "two variables": "a = {1:99}\nb = {1:99}\nprint(a + b)",
    "change": "paid = {5:10}0\nprice = {3:49}\nchange = paid - price\nprint(change)",
    "distance": "speed = {30:130}  # km/h\nhours = {2:12}\nprint(speed * hours)",
    "square": "side = {2:400}\narea = side * side\nprint(area)",
    "precedence": "print({1:20} + {2:12} * {2:12})",
    "minus a negative": "print(-{1:60} - (-{1:60}))",
    "times zero": "x = {4}\ny = 0\nprint(x * y + {2})",
    "round numbers": "print({1:90}000 * {1:9}00)",
    "population": "population = {1:80}_{3}_000\nbirths = {5}\npopulation + births",
    "long sum": "print({30} + {30})",
    "long difference": "a = {20}\nb = {18}\nprint(a - b)",
    "long product": "x = {12}\ny = {9}\nprint(x * y)",
    "counter": "count = {0:999}\ncount += 1\nprint(count)",
    "larger of two": "a = {2}\nb = {2}\nif a > b:\n    print(a)\nelse:\n    print(b)",
    "unused height": "length = {2:40}\nwidth = {2:25}\nheight = {2:9}\nprint(length * width)",
    "swap": "x, y = {2}, {2}\nx, y = y, x\nprint(x - y)",
    # Three to five operations.
    "receipt": "{3} + {2} + {4} + {2} + {3}",
    "two brackets": "print(({2} + {2}) * ({2} - {1}))",
    "signs": "print(-{2:15} * -{2:15} + {2:9} * -{2:20})",
    "clock": "h, m, s = {0:23}, {0:59}, {0:59}\nseconds = h*3600 + m*60 + s\nprint(seconds)",
    "seconds in days": "days = {2:999}\nprint(days * 24 * 60 * 60)",
    "fruit": "apples = {2:12}\npears = {2:12}\ncost = apples * {2} + pears * {2}\nprint(cost)",
    "discriminant": "a = {1}\nb = -{1:20}\nc = {1:15}\nd = b*b - 4*a*c\nprint(d)",
    "determinant": "a, b = {1:12}, -{1}\nc, d = {0:12}, {1:12}\ndet = a * d - b * c\ndet",
    "bank balance": "balance = {5:50}00\nbalance += {3}\nbalance -= {4}\nbalance -= {2}\n"
    "print(balance)",
    "in place": "x = {1:30}\nx = x + {1}\nx = x * {2:9}\nx = x - {2}\nprint(x)",
    "absolute gap": "a = {3}\nb = {3}\ndiff = a - b\nif diff < 0:\n    diff = -diff\nprint(diff)",
    "rectifier": "w = -{1}\nx = {1:20}\nb = {2}\nz = w * x + b\nprint(z if z > 0 else 0)",
    "savings loop": "savings = {1:50}0\nfor week in range({4:52}):\n    savings += {1:15}0\n"
    "print(savings)",
    "leaking tank": "tank = {5:20}00\nleak = {2:25}\nhours = {2:24}\n"
    "for _ in range(hours):\n    tank -= leak * 2\nprint(tank)",
    "grade": "score = {0:100}\nbonus = {0:10}\nscore += bonus\nif score >= 90:\n    grade = 4\n"
    "elif score >= 80:\n    grade = 3\nelif score >= 70:\n    grade = 2\nelse:\n    grade = 0\n"
    "print(grade)",
    "free shipping": "price = {5:40}\nqty = {1:6}\ntotal = price * qty\n"
    "shipping = 0 if total >= 100 else {4:15}\nprint(total + shipping)",
    "smallest of three": "a, b, c = {3}, {3}, {3}\nlowest = a\nif b < lowest:\n    lowest = b\n"
    "if c < lowest:\n    lowest = c\nprint(lowest)",
    "withdrawal": "balance = {3}\namount = {1:40}0\nif not amount > balance:\n"
    "    balance -= amount\nelse:\n    balance -= 35  # overdraft fee\nprint(balance)",
    "swap by sums": "a = {2}\nb = {2}\na = a + b\nb = a - b\na = a - b\nprint(a)",
    "long ledger": "assets = {15}\ndebts = {14}\nprint(assets - debts + {10} - {7})",
    "timestamps": "start_ns = 17{17}\nend_ns = start_ns + {11}\npause_ms = {3}\n"
    "print(end_ns - start_ns - pause_ms * 1000000)",
    # Six to twelve operations, or many lines.
    "column of figures": "{3} + {3} - {2} + {4} + {2} - {3} + {3} + {1} - {2}",
    "nested brackets": "print((({2} + {1}) * {2:9} - ({2} - {2})) * ({1} + {1}) - {3})",
    "order of operations": "{2} - {1} * ({1} - {2}) + {1} * {1} - (-{1} + {2})",
    "cubic": "x = {2:12}\ny = {2:9}*x*x*x - {2:9}*x*x + {2:20}*x - {1:50}\nprint(y)",
    "horner": "t = -{1}\nprint(((({1} * t + {1}) * t - {1}) * t + {2}) * t + {2})",
    "dot product": "x1, y1, z1 = {1}, -{1}, {0:9}\nx2, y2, z2 = {2}, {1}, -{1}\n"
    "dot = x1*x2 + y1*y2 + z1*z2\nprint(dot)",
    "squared distance": "x1, y1 = {0:20}, {0:20}\nx2, y2 = {0:50}, {0:50}\n"
    "print((x2 - x1) * (x2 - x1) + (y2 - y1) * (y2 - y1))",
    "box surface": "l = {2:30}\nw = {2:20}\nh = {2:15}\nprint(2 * (l * w + w * h + h * l))",
    "coins": "quarters = {0:20}\ndimes = {0:20}\nnickels = {0:20}\npennies = {0:50}\n\n"
    "cents = 25 * quarters + 10 * dimes + 5 * nickels + pennies\nprint(cents)",
    "running total": "total = 0\ntotal += {2}\ntotal += {3}\ntotal += {2} * 2\ntotal += {1}\n"
    "total -= {2}\ntotal += {3}\ntotal += {2}\nprint(total)",
    "monthly budget": "# monthly budget\nsalary = {25:70}00\nrent = {60:180}0\nfood = {3}\n"
    "bus = {2}\nphone = {2}\n\nspent = rent + food * 2 + bus + phone\nleft = salary - spent\n"
    "print(left * 12)",
    "overtime": "hours = {25:60}\nrate = {12:45}\nif hours <= 40:\n    pay = hours * rate\n"
    "else:\n    pay = 40 * rate + (hours - 40) * rate * 2\nprint(pay - {2})",
    "electricity bill": "units = {20:450}\nif units <= 100:\n    bill = units * 5\n"
    "elif units <= 200:\n    bill = 500 + (units - 100) * 7\nelse:\n"
    "    bill = 1200 + (units - 200) * 10\nprint(bill + {1}0)",
    "league": "wins, draws, losses = {0:25}, {0:12}, {0:15}\nours = 3 * wins + draws\n"
    "theirs = 3 * {5:25} + {0:12}\nif ours > theirs:\n    print(1)\nelif ours < theirs:\n"
    "    print(-1)\nelse:\n    print(0)",
    "fibonacci steps": "a, b = {0:20}, {1:30}\nc = a + b\nd = b + c\ne = c + d\nf = d + e\n"
    "g = e + f\nprint(f + g)",
    "game score": "score = {2}\nlives = 3\ncombo = {2:5}\nscore += {1}0 * combo\nscore *= 2\n"
    "lives -= 1\nscore -= {2}\nif score > 300:\n    score += 100\nprint(score + lives * 50)",
    "stock loops": "stock = {3}\ndays = {3:14}\nfor day in range(1, days + 1):\n"
    "    stock += {2:9} * 12\nfor _ in range({2:10}):\n    stock -= {2} + {1}\nprint(stock)",
    "parameter count": "d = {2:16} * 64\nlayers = {2:48}\nvocab = {8:64}000\nattn = 4 * d * d\n"
    "mlp = 8 * d * d\nparams = layers * (attn + mlp) + vocab * d\nprint(params)",
    "long mixture": "a = {25}\nb = {24}\nc = {16}\nx = 3 * a - 2 * b\ny = x + c * 1000\n"
    "print(y - a + {8})",
}

PLACEHOLDER = re.compile(r"\{(\d+)(?::(\d+))?\}")
MAX_REDRAWS = 100


def fill(shape: str, rng: random.Random) -> str:
    """The shape with a random number for each placeholder."""

    def number(match: re.Match[str]) -> str:
        first = int(match[1])
        low, high = (first, int(match[2])) if match[2] else (10 ** (first - 1), 10**first - 1)
        return str(rng.randint(low, high))

    return PLACEHOLDER.sub(number, shape)


def programs(count: int, seed: int) -> Iterator[tuple[str, str]]:
    """Yield (shape name, program text), `count` programs for each shape.

    A shape's programs all differ, unless `count` nears the number that the shape can make.
    """
    for name, shape in SHAPES.items():
        rng = random.Random(f"{seed} {name}")
        seen: set[str] = set()
        for _ in range(count):
            draws = (fill(shape, rng) for _ in range(MAX_REDRAWS))
            text = next((draw for draw in draws if draw not in seen), None) or fill(shape, rng)
            seen.add(text)
            yield name, text
