"""Hyperparameter tuning of rating predictors."""

from collections.abc import Iterator, Sequence

from tastegraph.data.ratings import Ratings
from tastegraph.data.splitting.validation_sets import Fold
from tastegraph.estimators.search import GridSearch, ParameterUpdate
from tastegraph.metrics.rating import compute_rmse
from tastegraph.models.base import Model, Prediction
from tastegraph.models.prediction import validate_and_clip_prediction
from tastegraph.models.query_times import convert_query_times, get_query_times
from tastegraph.numerics.arrays import DateArray, FloatArray, IndexArray


class TunedPredictor(GridSearch[Model], Model):
    """Rating predictor with the hyperparameters that minimize the validation RMSE; see `GridSearch`."""

    model_key = "tuned"

    def compute_fold_losses(
        self, model: Model, updates: Sequence[ParameterUpdate], fold: Fold
    ) -> Iterator[float]:
        """Yields the RMSE on `fold`, in stars, of `model` with each of `updates`."""
        for prediction in iter_variant_predictions(model, updates, fold.train, fold.test):
            yield compute_rmse(fold.test.stars, prediction.values)

    def predict(
        self, users: IndexArray, businesses: IndexArray, dates: DateArray | None = None
    ) -> Prediction:
        """Returns the predictions of `best_model_`; see `Model.predict`."""
        return self.best_model_.predict(users, businesses, convert_query_times(self.best_model_, dates))

    def components(
        self, users: IndexArray, businesses: IndexArray, dates: DateArray | None = None
    ) -> dict[str, FloatArray]:
        """Returns the components of `best_model_`; see `Model.components`."""
        return self.best_model_.components(users, businesses, convert_query_times(self.best_model_, dates))

    def get_surrogate(self) -> Model:
        """Returns the surrogate of `best_model_`, so that inner folds do not repeat the search."""
        return self.best_model_.get_surrogate()


def iter_variant_predictions(
    model: Model, updates: Sequence[ParameterUpdate], train: Ratings, test: Ratings
) -> Iterator[Prediction]:
    """Yields the clipped predictions for `test` of `model` with each of `updates`, fitted on `train`."""
    for result in model.predict_variants(
        updates, train, test.users, test.businesses, get_query_times(model, test)
    ):
        yield validate_and_clip_prediction(result, len(test), test.scale, type(model).__name__)
