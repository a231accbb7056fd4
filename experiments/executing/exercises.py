"""Beginners' exercises with real loops, as people type them. They are model-written.

No model trained on them, and nothing was tuned on them. `{a:b}` is a number from a to b.
"""

SHAPES = {
    "sum to n": [
        "n = {1:200}\ntotal = 0\nfor i in range(1, n + 1):\n    total += i\nprint(total)",
        "n = {1:200}\ns = 0\nwhile n > 0:\n    s = s + n\n    n = n - 1\nprint(s)",
        "total = 0\nfor k in range({1:150}):\n    if k % 3 == 0 or k % 5 == 0:\n"
        "        total += k\nprint(total)",
    ],
    "factorial": [
        "n = {0:40}\nresult = 1\nfor i in range(2, n + 1):\n    result *= i\nprint(result)",
        "n = {0:40}\nf = 1\nwhile n >= 1:\n    f *= n\n    n -= 1\nprint(f)",
        "f = 1\nfor i in range({1:40}, 0, -1):\n    f = f * i\nprint(f)",
    ],
    "Fibonacci": [
        "a, b = 0, 1\nfor _ in range({1:120}):\n    a, b = b, a + b\nprint(a)",
        "n = {2:120}\nbefore = 0\nnow = 1\ni = 1\nwhile i < n:\n    after = before + now\n"
        "    before = now\n    now = after\n    i += 1\nprint(now)",
        "a, b, total = 1, 2, 0\nwhile a <= {10:4000000}:\n    if a % 2 == 0:\n"
        "        total += a\n    a, b = b, a + b\nprint(total)",
    ],
    "greatest common divisor": [
        "a = {2:99999}\nb = {2:99999}\nwhile b:\n    a, b = b, a % b\nprint(a)",
        "x, y = {2:300}, {2:300}\nwhile x != y:\n    if x > y:\n        x -= y\n    else:\n"
        "        y -= x\nprint(x)",
        "a, b = {2:90}, {2:90}\nbest = 1\nfor d in range(1, min(a, b) + 1):\n"
        "    if a % d == 0 and b % d == 0:\n        best = d\nprint(best)",
    ],
    "digit sum": [
        "n = {1:999999999}\ntotal = 0\nwhile n > 0:\n    total += n % 10\n    n //= 10\n"
        "print(total)",
        "n = {1:999999}\nwhile n >= 10:\n    s = 0\n    while n:\n        s += n % 10\n"
        "        n = n // 10\n    n = s\nprint(n)",
        "n = abs(-{1:99999999})\ns = 0\nwhile n != 0:\n    n, d = n // 10, n % 10\n    s += d\n"
        "print(s)",
    ],
    "Collatz steps": [
        "n = {2:1000}\nsteps = 0\nwhile n != 1:\n    if n % 2 == 0:\n        n = n // 2\n"
        "    else:\n        n = 3 * n + 1\n    steps += 1\nprint(steps)",
        "n = {2:1000}\ncount = 0\nwhile n > 1:\n    n = 3 * n + 1 if n % 2 else n // 2\n"
        "    count += 1\nprint(count)",
    ],
    "powers": [
        "print({2:99} ** {0:30})",
        "base = {2:20}\nresult = 1\nfor _ in range({0:40}):\n    result *= base\nprint(result)",
        "b, e, r = {2:12}, {1:30}, 1\nwhile e > 0:\n    if e % 2 == 1:\n        r *= b\n"
        "    b *= b\n    e //= 2\nprint(r)",
    ],
}
