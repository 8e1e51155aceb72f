"""Each method takes a case and gives its scores. It imports its own library, which may be missing.

The peers' intervals have one width, the conformal quantile of their held-out errors.
"""

import time

import numpy as np
import pandas as pd
from sklearn.compose import make_column_selector, make_column_transformer
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression, LogisticRegressionCV, RidgeCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

from benchmarks.table_quality.cases import LEVEL, folds, log_loss, number_scores, set_scores

# MAPIE's sets are found at all of these, so that sizes can be compared at equal coverage.
MAPIE_LEVELS = (0.6, 0.7, 0.8, 0.84, 0.87, 0.9, 0.92, 0.94, 0.97)
# The transform that pnml chose for each case's targets, which spares the trees a second fit of it.
_TRANSFORMS = {}


def pnml(case):
    from pnml import TableClassifier, TableRegressor

    start = time.process_time()
    model = (TableClassifier if case.n_classes else TableRegressor)().fit(case.X, case.y)
    scores = {"seconds": time.process_time() - start}
    found = model.assess(case.X_test)
    if not case.n_classes and hasattr(model, "_fitted"):
        _TRANSFORMS[case.y.tobytes()] = model._fitted().predictor.specification.transform
    if case.n_classes:
        scores["loss"] = log_loss(found.proba, case.y_test)
        return scores | set_scores(found.sets, case.y_test)
    return scores | number_scores(found.prediction, found.lower, found.upper, case.y_test)


def linear(case):
    X, X_test = _encoded(case)
    if case.n_classes:
        model = LogisticRegressionCV(
            Cs=np.logspace(-3, 2, 11),
            cv=folds(case),
            scoring=lambda fit, X, y: -log_loss(fit.predict_proba(X), y),
            max_iter=300,
        )
        return {"loss": log_loss(model.fit(X, case.y).predict_proba(X_test), case.y_test)}
    alphas = np.logspace(-6, 4, 31)
    model = RidgeCV(alphas, store_cv_results=True).fit(X, case.y)
    errors = np.sqrt(model.cv_results_[:, np.abs(alphas - model.alpha_).argmin()])
    predictions, half = model.predict(X_test), _conformal(errors)
    return number_scores(predictions, predictions - half, predictions + half, case.y_test)


def mapie(case):
    """Cross-conformal sets around logistic regression."""
    from mapie.classification import CrossConformalClassifier

    X, X_test = _encoded(case)
    model = CrossConformalClassifier(
        LogisticRegression(max_iter=1000), confidence_level=MAPIE_LEVELS, random_state=0
    )
    try:
        sets = model.fit_conformalize(X, case.y).predict_set(X_test)[1]
    except ValueError:  # too few rows of some class for its folds
        return {}
    curve = pd.DataFrame([set_scores(one, case.y_test) for one in np.moveaxis(sets, 2, 0)])
    return {"coverages": list(curve["coverage"]), "sizes": list(curve["size"])}


def lightgbm(case, transform=None):
    import lightgbm as lgb

    text = case.X.select_dtypes(exclude="number")
    types = {name: pd.CategoricalDtype(text[name].dropna().unique()) for name in text}
    # LightGBM refuses some characters in the names of columns.
    X, X_test = (
        frame.astype(types).set_axis(range(frame.shape[1]), axis=1)
        for frame in (case.X, case.X_test)
    )

    def fit(X, y, held):
        model = (lgb.LGBMClassifier if case.n_classes else lgb.LGBMRegressor)(
            n_estimators=600,
            learning_rate=0.05,
            num_leaves=16,
            colsample_bytree=0.7,
            min_child_samples=5 if len(case.y) < 400 else 10,
            min_data_per_group=10,
            n_jobs=1,
            verbose=-1,
        )
        return model.fit(X, y, eval_set=[held], callbacks=[lgb.early_stopping(30, verbose=False)])

    return _five_fits(fit, case._replace(X=X, X_test=X_test), transform)


def catboost(case, transform=None):
    """Coarser bins than its default, and no combinations of categories, save CPU time."""
    import catboost as cb

    text = list(case.X.select_dtypes(exclude="number"))
    X, X_test = (frame.fillna(dict.fromkeys(text, "gap")) for frame in (case.X, case.X_test))

    def fit(X, y, held):
        model = (cb.CatBoostClassifier if case.n_classes else cb.CatBoostRegressor)(
            iterations=400,
            learning_rate=0.08,
            depth=5,
            early_stopping_rounds=30,
            border_count=64,
            one_hot_max_size=16,
            max_ctr_complexity=1,
            cat_features=text,
            thread_count=1,
            verbose=0,
            allow_writing_files=False,
        )
        return model.fit(X, y, eval_set=held)

    return _five_fits(fit, case._replace(X=X, X_test=X_test), transform)


def transformed(trees):
    """The same trees, fitted to the transform of the target that pnml chooses."""

    def method(case):
        from pnml import TableRegressor

        key = case.y.tobytes()
        if key not in _TRANSFORMS:
            predictor = TableRegressor().fit(case.X, case.y)._fitted().predictor
            _TRANSFORMS[key] = predictor.specification.transform
        return trees(case, _TRANSFORMS[key])

    return method


def _five_fits(fit, case, transform):
    """The mean of five fits, each of which stops early on its own held-out fold."""
    y = case.y if transform is None else transform.scores(case.y)
    errors, answers, seconds = [], [], 0.0
    for rest, held in folds(case):
        start = time.process_time()
        model = fit(case.X.iloc[rest], y[rest], (case.X.iloc[held], y[held]))
        seconds += time.process_time() - start
        if case.n_classes:
            answers.append(model.predict_proba(case.X_test))
        else:
            answers.append(model.predict(case.X_test))
            errors.extend(y[held] - model.predict(case.X.iloc[held]))
    mean = np.mean(answers, axis=0)
    if case.n_classes:
        return {"seconds": seconds, "loss": log_loss(mean, case.y_test)}
    half = _conformal(np.abs(errors))
    lower, upper = mean - half, mean + half
    if transform is not None:  # Duan's smearing turns the scores into means
        lower, upper = transform.values(lower), transform.values(upper)
        mean = transform.values(mean[:, None] + errors).mean(axis=1)
    return {"seconds": seconds} | number_scores(mean, lower, upper, case.y_test)


def _conformal(errors):
    return np.sort(errors)[int(np.ceil(LEVEL * (len(errors) + 1))) - 1]


def _encoded(case):
    numbers = make_pipeline(SimpleImputer(strategy="median", add_indicator=True), StandardScaler())
    flags = OneHotEncoder(handle_unknown="ignore", sparse_output=False)
    encoder = make_column_transformer(
        (numbers, make_column_selector(dtype_include="number")),
        (flags, make_column_selector(dtype_exclude="number")),
    )
    return encoder.fit_transform(case.X), encoder.transform(case.X_test)


BOTH = ("classification", "regression")
# Each method, and the tasks that it takes.
METHODS = {
    "pnml": (pnml, BOTH),
    "linear": (linear, BOTH),
    "catboost": (catboost, BOTH),
    "lightgbm": (lightgbm, BOTH),
    "catboost-transformed": (transformed(catboost), ("regression",)),
    "lightgbm-transformed": (transformed(lightgbm), ("regression",)),
    "mapie": (mapie, ("classification",)),
}
