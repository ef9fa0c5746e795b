"""The usual names of columns."""

import re

ID = {"id", "node", "nodeid", "vertex", "vertexid", "nid"}
LABEL = {"label", "labels", "class", "target", "y", "classlabel", "nodelabel"}
SPLIT = {"split", "set", "subset", "partition", "fold", "mask", "datasplit"}
GRAPH = {"graphid"}
WEIGHT = {"weight", "weights", "w", "edgeweight", "value", "count", "strength"}
TYPE = {"type", "edgetype", "etype", "relation", "relationtype", "relationship", "relationshiptype",
        "rel", "reltype", "predicate", "kind"}  # fmt: skip
ROW_NUMBER = {"", "unnamed0", "index", "idx", "row", "rowid", "rownumber", "rownum", "no", "level0",
              "indexlevel0"}  # fmt: skip

# Single words of a longer name.
SOURCE = {"source", "src", "from", "start", "head", "citing", "sender", "follower", "origin", "u"}
TARGET = {"target", "dst", "dest", "destination", "tgt", "to", "end", "tail", "cited", "receiver",
          "recipient", "followee", "followed", "v"}  # fmt: skip
DATE = {"date", "time", "timestamp", "datetime", "ts", "year", "day", "when", "created", "since"}
ID_WORDS = {"id", "uid", "uuid", "guid", "key"}
NOT_IDS = {"paid", "unpaid", "prepaid", "repaid", "bid", "aid", "mid", "acid", "grid", "valid"}
CODE = ID_WORDS | {"zip", "zipcode", "postcode", "code"}
PEER = SOURCE | TARGET | {
    "friend", "follow", "following", "neighbor", "neighbour", "parent", "child", "manager", "boss",
    "contact", "peer", "partner", "other", "cite", "reference", "referrer", "related", "similar",
    "link", "linked", "connection", "colleague", "coauthor", "counterparty", "know", "node",
}  # fmt: skip

USUAL = (ID | LABEL | SPLIT | GRAPH | WEIGHT | TYPE | SOURCE | TARGET | {"name"}) - set("uvwy")


def key(name: str) -> str:
    """What stays of a name in any letter case and spacing."""
    return re.sub(r"[\W_]+", "", name).casefold()


def words(name: str) -> set[str]:
    """`sourceNodeId2` has source, node and id."""
    return set(re.findall(r"[^\W\d_]+", re.sub(r"([a-z])([A-Z])", r"\1 \2", name).casefold()))


def subjects(name: str) -> set[str]:
    """What a column or file is about: `movie_id` and `movies` are both about a movie."""
    return {word.removesuffix("s") for word in words(name) - ID_WORDS if len(word) > 1}


def is_id(name: str) -> bool:
    joined = any(word.endswith("id") and word not in NOT_IDS for word in words(name))  # userid
    numbered = re.search(r"(?i)[\W_](no|nr|number)\W*$", name)
    return key(name) in ID or joined or bool(numbered or words(name) & ID_WORDS)


def in_order(name: str) -> list[tuple[int, str]]:
    """A sort key that puts column2 before column10."""
    return [(len(part) * part.isdecimal(), part) for part in re.split(r"(\d+)", key(name))]
