def cap(weights, assets, date):
    return weights[0] <= 0.3
