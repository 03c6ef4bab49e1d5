"""A transport that answers as Yahoo does, in memory, so that the real yfinance code runs."""

import json
from urllib.parse import parse_qs, unquote, urlparse

import numpy as np
import pandas as pd
import requests

NOT_FOUND = {"chart": {"result": None, "error": {"code": "Not Found", "description": "No data"}}}


class FakeYahoo(requests.adapters.BaseAdapter):
    def __init__(self):
        self.prices = {}
        self.troubles = {}
        self.offline = False
        self.noise = 0.0
        self.asked = []
        self.session = requests.Session()
        self.session.trust_env = False
        for scheme in "http://", "https://":
            self.session.mount(scheme, self)

    def send(self, request, **_):
        if self.offline:
            raise requests.ConnectionError("blocked")
        response = requests.Response()
        response.status_code, body = self.answer(urlparse(request.url))
        response._content = (body if isinstance(body, str) else json.dumps(body)).encode()
        response.url, response.request = request.url, request
        return response

    def close(self):
        pass

    def answer(self, url):
        if "/finance/quote" in url.path:
            return 200, {"quoteResponse": {"result": [], "error": None}}
        if "/chart/" not in url.path:
            return 200, "crumb" if "getcrumb" in url.path else ""
        symbol = unquote(url.path.rsplit("/", 1)[1])
        self.asked.append(symbol)
        if symbol in self.troubles:
            return self.troubles[symbol]
        if symbol not in self.prices:
            return 404, NOT_FOUND
        return 200, {"chart": {"error": None, "result": [self.chart(symbol, parse_qs(url.query))]}}

    def chart(self, symbol, query):
        zone, currency = (
            ("Europe/London", "GBp") if symbol.endswith(".L") else ("America/New_York", "USD")
        )
        prices = self.prices[symbol]
        opens = (prices.index + pd.Timedelta(hours=9.5)).tz_localize(zone).as_unit("s").asi8
        inside = (opens >= float(query.get("period1", [0])[0])) & (
            opens < float(query.get("period2", [np.inf])[0])
        )
        adjusted = prices.to_numpy()[inside]
        adjusted = adjusted + self.noise * len(self.asked) * np.arange(len(adjusted))
        unadjusted = (np.abs(adjusted) + 3).tolist()
        quote = dict.fromkeys(["open", "high", "low", "close"], unadjusted) | {
            "volume": [9] * len(adjusted)
        }
        return {
            "meta": {
                "symbol": symbol,
                "currency": currency,
                "instrumentType": "EQUITY",
                "priceHint": 2,
                "exchangeTimezoneName": zone,
                "validRanges": ["1d", "5d", "1mo", "max"],
            },
            "timestamp": opens[inside].tolist(),
            "indicators": {"quote": [quote], "adjclose": [{"adjclose": adjusted.tolist()}]},
        }
