"""Makes up the card log of the guide, and writes its three exports into the current folder. No row is real.

Every card has its own level of spending, its own pace and a few favourite shops. Fraud has two causes:

- A card is stolen, and pays several times its usual amount every hour or so, at any shop.
- A shop is compromised for four weeks, in which most of its payments are fraud and look like any other.

So a payment by itself says little. A label is known seven days after its payment.
In May the app takes over from the web and the till.
"""

import numpy as np
import pandas as pd

START = pd.Timestamp("2026-01-01")
MAY = pd.Timestamp("2026-05-01")
END = pd.Timestamp("2026-06-01")
LABEL_DELAY = pd.Timedelta(days=7)
DAY = pd.Timedelta(days=1)
DAYS = (END - START).days

CARDS = 250
SHOPS = 120
FAVOURITE_SHOPS = 4
HONEST_PAYMENTS = 9800
THEFTS = 45
COMPROMISES = 10
COMPROMISED_DAYS = 28


def honest_payments(rng, usual_amounts):
    pace = rng.gamma(4, size=CARDS)
    card = rng.choice(CARDS, HONEST_PAYMENTS, p=pace / pace.sum())
    favourites = rng.integers(SHOPS, size=(CARDS, FAVOURITE_SHOPS))
    favourite = favourites[card, rng.integers(FAVOURITE_SHOPS, size=len(card))]
    shop = np.where(rng.random(len(card)) < 0.7, favourite, rng.integers(SHOPS, size=len(card)))
    hour = rng.normal(15, 5, len(card)) % 24
    day = rng.integers(DAYS, size=len(card)) + hour / 24
    amount = usual_amounts[card] * rng.lognormal(0, 0.5, len(card))
    return pd.DataFrame({"day": day, "card": card, "shop": shop, "amount": amount, "fraud": False})


def theft(rng, usual_amounts, days):
    card = rng.integers(CARDS)
    shop = rng.integers(SHOPS, size=len(days))
    amount = usual_amounts[card] * rng.lognormal(1.4, 0.4, len(days))
    return pd.DataFrame({"day": days, "card": card, "shop": shop, "amount": amount, "fraud": True})


def at_compromised_shops(rng, log):
    """Per payment, whether its shop was compromised at the time."""
    found = np.zeros(len(log), bool)
    shops = rng.choice(SHOPS, COMPROMISES, replace=False)
    first_days = np.linspace(0, DAYS - COMPROMISED_DAYS, COMPROMISES)
    for shop, first_day in zip(shops, first_days, strict=True):
        found |= (log.shop == shop) & log.day.between(first_day, first_day + COMPROMISED_DAYS)
    return found


def card_log(rng):
    usual_amounts = rng.lognormal(3.6, 0.9, CARDS)
    parts = [honest_payments(rng, usual_amounts)]
    for first_day in rng.uniform(0, DAYS - 1, THEFTS):
        gaps = rng.exponential(1 / 24, size=rng.integers(2, 7))
        parts.append(theft(rng, usual_amounts, first_day + gaps.cumsum()))
    # The guide follows this theft, from the evening of 1 May into the night.
    hours = np.array([22.9, 23.4, 23.8, 24.2, 24.5])
    parts.append(theft(rng, usual_amounts, (MAY - START).days + hours / 24))
    log = pd.concat(parts).sort_values("day", ignore_index=True)

    is_fraud = log.fraud | (at_compromised_shops(rng, log) & (rng.random(len(log)) < 0.8))
    paid_at = (START + log.day * DAY).dt.floor("s")
    in_app = rng.random(len(log)) < np.where(paid_at < MAY, 0.2, 0.55)
    return pd.DataFrame(
        {
            "paid_at": paid_at,
            "card": [f"C{number:03}" for number in log.card],
            "shop": [f"S{number:03}" for number in log.shop],
            "channel": np.where(in_app, "app", rng.choice(["web", "till"], len(log))),
            "amount": log.amount.round(2),
            "fraud": is_fraud.astype("Int64"),
        }
    )


def main():
    log = card_log(np.random.default_rng(0))
    is_may = log.paid_at >= MAY
    is_known_in_april = log.paid_at < MAY - LABEL_DELAY
    log.assign(fraud=log.fraud.where(is_known_in_april))[~is_may].to_csv("payments.csv", index=False)
    log[is_may].drop(columns="fraud").to_csv("payments-may.csv", index=False)
    log[~is_known_in_april].to_csv("payments-labelled.csv", index=False)


if __name__ == "__main__":
    main()
