"""What a search may know of a graph without opening it. No fact depends on a test label."""

from pydantic import BaseModel


class RelationFacts(BaseModel):
    name: str
    edges: int  # distinct undirected pairs, without self-loops
    directed: bool = False
    meta_path: bool = False


class Facts(BaseModel):
    nodes: int
    edges: int  # distinct undirected pairs over all relations, without self-loops
    features: int
    classes: int
    relations: list[RelationFacts]
    train: int
    validation: int
    test: int
    class_counts: list[int]  # training and validation labels of each class
    validation_classes: int  # how many classes the validation labels hold
    graphs: int = 1  # more than one: a data set of many small graphs
