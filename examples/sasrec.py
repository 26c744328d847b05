# /// script
# requires-python = ">=3.15"
# dependencies = ["pandas>=3.1", "pyarrow>=20", "torch==2.16.0"]
# ///
"""SASRec, a causal transformer over each user's sequence, trained with a full softmax; see sasrec.yaml.

Usage: sasrec.py TRAIN TEST PARAMS OUTPUT

Each user's last training item is the validation item, on which training stops early. Item 0 is padding.
"""

import copy
import json
import sys
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import pandas as pd
import torch
from torch import nn

VALIDATION_CUTOFF = 10


@dataclass(frozen=True)
class Params:
    """The content of {params}. The study supplies the first three."""

    seed: int
    list_length: int
    candidates: list[str]
    dimensions: int = 64
    layers: int = 2
    heads: int = 1
    dropout: float = 0.5
    max_length: int = 50  # the number of latest items that the model attends to
    learning_rate: float = 0.001
    batch_size: int = 128
    max_epochs: int = 200
    early_stopping_epochs: int = 10  # training stops after this many epochs without a better validation nDCG
    refit: bool = True  # whether to train again with the validation items, for the best number of epochs
    device: str = "cpu"


class SASRec(nn.Module):
    """Maps right-padded item sequences (batch, length) to states (batch, length, dimensions)."""

    def __init__(self, item_count: int, params: Params) -> None:
        super().__init__()
        size = params.dimensions
        self.items, self.positions = nn.Embedding(item_count + 1, size), nn.Embedding(params.max_length, size)
        for embedding in (self.items, self.positions):
            nn.init.normal_(embedding.weight, std=0.02)
        self.input_layer = nn.Sequential(nn.LayerNorm(size), nn.Dropout(params.dropout))
        self.blocks = nn.ModuleList(
            nn.TransformerEncoderLayer(size, params.heads, 4 * size, params.dropout, "gelu", batch_first=True)
            for _ in range(params.layers)
        )

    def forward(self, sequences: torch.Tensor) -> torch.Tensor:
        length = sequences.shape[1]
        # The causal mask also hides the padding, since it follows every item.
        mask = nn.Transformer.generate_square_subsequent_mask(length, device=sequences.device)
        states = self.input_layer(self.items(sequences) + self.positions.weight[:length])
        for block in self.blocks:
            states = block(states, mask, is_causal=True)
        return states

    def score_items(self, states: torch.Tensor) -> torch.Tensor:
        """Returns the logits (n, item_count + 1) of the next item for `states` (n, dimensions)."""
        return states @ self.items.weight.T


def pad_sequences(sequences: list[list[int]], max_length: int, device: str) -> torch.Tensor:
    rows = [torch.tensor(sequence[-max_length:]) for sequence in sequences]
    return nn.utils.rnn.pad_sequence(rows, batch_first=True).to(device)


def iter_epochs(sequences: list[list[int]], item_count: int, params: Params) -> Iterator[SASRec]:
    """Trains a new model to predict each next item of `sequences`, and yields it after every epoch."""
    torch.manual_seed(params.seed)
    model = SASRec(item_count, params).to(params.device)
    optimizer = torch.optim.Adam(model.parameters(), params.learning_rate)
    sequences = [sequence for sequence in sequences if len(sequence) > 1]
    for _ in range(params.max_epochs):
        model.train()
        for indices in torch.randperm(len(sequences)).split(params.batch_size):
            batch = pad_sequences(
                [sequences[index] for index in indices], params.max_length + 1, params.device
            )
            targets = batch[:, 1:]
            logits = model.score_items(model(batch[:, :-1])[targets > 0])
            optimizer.zero_grad()
            nn.functional.cross_entropy(logits, targets[targets > 0]).backward()
            optimizer.step()
        yield model


@torch.no_grad()
def recommend_items(
    model: SASRec, histories: list[list[int]], is_candidate: torch.Tensor, length: int, params: Params
) -> list[list[int]]:
    """Returns the best `length` candidates after each of `histories`, except the items in it."""
    model.eval()
    lists = []
    for start in range(0, len(histories), params.batch_size):
        batch_histories = histories[start : start + params.batch_size]
        batch = pad_sequences(batch_histories, params.max_length, params.device)
        scores = model.score_items(model(batch)[torch.arange(len(batch)), (batch > 0).sum(1) - 1]).cpu()
        scores[:, ~is_candidate] = -torch.inf
        for row, history in zip(scores, batch_histories, strict=True):
            row[history] = -torch.inf
            values, items = row.topk(min(length, len(row)))
            lists.append(items[values.isfinite()].tolist())
    return lists


def fit_model(sequences: list[list[int]], is_candidate: torch.Tensor, params: Params) -> SASRec:
    """Returns the model of the epoch with the best validation nDCG, refitted if `params.refit`."""
    validated = [sequence for sequence in sequences if len(sequence) > 2]
    if not validated:
        sys.exit("SASRec needs a user with at least 3 training ratings.")
    histories, item_count = [sequence[:-1] for sequence in validated], len(is_candidate) - 1
    training = histories + [sequence for sequence in sequences if len(sequence) <= 2]
    best_ndcg = -1.0
    for epoch, model in enumerate(iter_epochs(training, item_count, params), 1):
        lists = recommend_items(model, histories, is_candidate, VALIDATION_CUTOFF, params)
        ranks = [
            items.index(sequence[-1]) + 1
            for items, sequence in zip(lists, validated, strict=True)
            if sequence[-1] in items
        ]
        ndcg = float((1 / torch.log2(torch.tensor(ranks) + 1.0)).sum()) / len(validated)
        print(f"epoch {epoch}: validation nDCG@{VALIDATION_CUTOFF} {ndcg:.4f}", flush=True)
        if ndcg > best_ndcg:
            best_ndcg, best_epoch, best_model = ndcg, epoch, copy.deepcopy(model)
        elif epoch - best_epoch >= params.early_stopping_epochs:
            break
    if not params.refit:
        return best_model
    epochs = enumerate(iter_epochs(sequences, item_count, params), 1)
    return next(model for epoch, model in epochs if epoch == best_epoch)


def rank_businesses(train: pd.DataFrame, test: pd.DataFrame, params: Params) -> pd.DataFrame:
    """Returns each test user's list. A user without a training rating gets the most popular businesses."""
    if not (order_columns := [name for name in ("position", "date") if name in train]):
        sys.exit("SASRec needs the order of the ratings: use data with dates, or set `order: file`.")
    codes, business_ids = pd.factorize(train["business_id"], sort=True)
    # Shuffling first keeps the order of the ids out of tied dates.
    train = train.assign(item=codes + 1).sample(frac=1, random_state=params.seed)
    sequences = train.sort_values(order_columns[0], kind="stable").groupby("user_id")["item"].agg(list)
    is_candidate = torch.tensor([False, *business_ids.isin(params.candidates).tolist()])
    model = fit_model(sequences.tolist(), is_candidate, params)

    warm_users = test["user_id"][test["user_id"].isin(sequences.index)]
    warm_lists = recommend_items(
        model, sequences[warm_users].tolist(), is_candidate, params.list_length, params
    )
    lists = dict(zip(warm_users, warm_lists, strict=True))
    popular = [item for item in train["item"].value_counts().index if is_candidate[item]][
        : params.list_length
    ]
    rows = [
        (user, business_ids[item - 1], rank)
        for user in test["user_id"]
        for rank, item in enumerate(lists.get(user, popular), 1)
    ]
    return pd.DataFrame(rows, columns=["user_id", "business_id", "rank"])


if __name__ == "__main__":
    train_file, test_file, params_file, output_file = sys.argv[1:]
    params = Params(**json.loads(Path(params_file).read_text()))
    rank_businesses(pd.read_parquet(train_file), pd.read_parquet(test_file), params).to_parquet(output_file)
