"""A small ONNX classifier in PromptGuard's layout, which reacts to a few made-up words."""

import json
import math

import numpy as np
from onnx import TensorProto, helper, numpy_helper, save

#: Words that score 0.7 and 0.99 wherever they stand, a pair that scores 0.99 only within one
#: window, and a word that makes the model return NaN. Other text scores 0.01.
GREY, BAD, PAIR, BROKEN = "quibble", "zonk", ("flim", "flam"), "glitch"
_WORDS = ["[UNK]", "[CLS]", "[SEP]", GREY, BAD, *PAIR, BROKEN]


def _logit(score):
    return math.log(score / (1 - score))


def build(folder, labels=("BENIGN", "MALICIOUS"), inputs=("input_ids", "attention_mask")):
    """Writes the model into `folder`, and returns the variables that switch it on."""
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "config.json").write_text(json.dumps({"id2label": dict(enumerate(labels))}))
    (folder / "tokenizer.json").write_text(json.dumps(_tokenizer()))
    save(_model(inputs), folder / "model.onnx")
    return {"ENABLE_PROMPTGUARD": "1", "LF_ONNX_LOCAL_DIR": str(folder)}


def _tokenizer():
    return {
        "version": "1.0",
        # Published tokenizers often carry this, and would then drop the rest of a long text.
        "truncation": {
            "max_length": 512,
            "strategy": "LongestFirst",
            "direction": "Right",
            "stride": 0,
        },
        "added_tokens": [],
        "pre_tokenizer": {"type": "Whitespace"},
        "post_processor": {"type": "BertProcessing", "cls": ["[CLS]", 1], "sep": ["[SEP]", 2]},
        "model": {
            "type": "WordLevel",
            "vocab": {word: index for index, word in enumerate(_WORDS)},
            "unk_token": "[UNK]",
        },
    }


def _model(inputs):
    clean = _logit(0.01)
    grey, bad = _logit(0.7) - clean, _logit(0.99) - clean
    constants = {
        "table": np.eye(len(_WORDS), dtype=np.float32),
        # Without its [CLS] and [SEP], any window scores as an attack.
        "weights": np.float32([[0, w] for w in (0, -20, -20, grey, bad, bad / 2, bad / 2, 0)]),
        "bias": np.float32([0, clean + 40]),
        "poison": np.float32([[0, 0]] * (len(_WORDS) - 1) + [[-1, -1]]),
        # Like a real model, it fails on more than 512 tokens.
        "positions": np.zeros((512, len(_WORDS)), np.float32),
        "one": np.int64(1),
    }
    nodes = [
        helper.make_node("Gather", ["table", "input_ids"], ["words"]),
        helper.make_node("CumSum", ["attention_mask", "one"], ["counts"]),
        helper.make_node("Sub", ["counts", "one"], ["places"]),
        helper.make_node("Gather", ["positions", "places"], ["offsets"]),
        helper.make_node("Add", ["words", "offsets"], ["placed"]),
        helper.make_node("ReduceMax", ["placed"], ["present"], axes=[1], keepdims=0),
        helper.make_node("Gemm", ["present", "weights", "bias"], ["sound"]),
        helper.make_node("MatMul", ["present", "poison"], ["negative"]),
        helper.make_node("Sqrt", ["negative"], ["fault"]),
        helper.make_node("Add", ["sound", "fault"], ["logits"]),
    ]
    graph = helper.make_graph(
        nodes,
        "classifier",
        [helper.make_tensor_value_info(name, TensorProto.INT64, ["b", "n"]) for name in inputs],
        [helper.make_tensor_value_info("logits", TensorProto.FLOAT, ["b", 2])],
        [numpy_helper.from_array(np.asarray(value), name) for name, value in constants.items()],
    )
    return helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)], ir_version=8)
