"""Makes up the two payment exports of the guide, in the current folder. No row is real.

A payment is likelier to be fraud at night, at a few shops, from a young account, abroad, and for gift cards.
In May the app takes over from the web and the till.
"""

import numpy as np
import pandas as pd
from scipy.special import expit

GOODS = ["groceries", "books", "shoes", "fuel", "coffee", "toys", "paint", "tickets", "flowers", "gift cards"]
DELIVERY = ["picked up", "sent by post", "sent by courier", "left at the door", "sent by email"]


def payments(rng, rows, start, days, app):
    shop = rng.integers(80, size=rows)
    age = rng.gamma(1.5, 400, rows).round()
    hour = np.where(rng.random(rows) < 0.12, rng.uniform(0, 6, rows), rng.uniform(6, 24, rows))
    minutes = np.sort(rng.integers(days, size=rows)) * 1440 + (hour * 60).astype(int)
    abroad = rng.random(rows) < 0.1
    goods = rng.choice(GOODS, (rows, 2))
    odds = -6.7 + 2.2 * (hour < 6) + 2.4 * (shop % 13 == 0) + 3 * np.exp(-age / 120) + 1.8 * abroad
    odds += 2 * (goods == "gift cards").any(axis=1)
    delivered = zip(goods, rng.choice(DELIVERY, rows), strict=True)
    table = {
        "paid_at": (pd.Timestamp(start) + pd.to_timedelta(minutes, "min")).strftime("%Y-%m-%d %H:%M"),
        "shop": [f"S{number:02}" for number in shop],
        "channel": np.where(rng.random(rows) < app, "app", rng.choice(["web", "till"], rows)),
        "abroad": np.where(abroad, "yes", "no"),
        "account_days": pd.array(age, "Int64"),
        "amount": rng.lognormal(4.2, 1.1, rows).round(2),
        "basket": [f"{first} and {second} {how}" for (first, second), how in delivered],
        "fraud": (rng.random(rows) < expit(odds)).astype(int),
    }
    return pd.DataFrame(table).sort_values("paid_at")


if __name__ == "__main__":
    rng = np.random.default_rng(0)
    payments(rng, 6000, "2026-01-01", 120, app=0.2).to_csv("payments.csv", index=False)
    payments(rng, 2000, "2026-05-01", 31, app=0.55).to_csv("payments-may.csv", index=False)
