"""Tuples, constructors, methods, generic functions, modifiers, and pickled objects."""

import copy
import pickle

import numpy as np
import oblea
import pytest

SOURCE = """
import oblea.nn.*;

interface Named { String name(); }
class Account implements Named {
    final String owner;
    private float64 balance;
    Account partner;
    Tensor<float64> history = Tensor.zeros<float64>([2, 2]);
    Tensor<float64> latest = history[-1, :];
    (float64) -> float64 fee;

    Account(String owner, float64 balance = 10) {
        this.owner = owner;
        this.balance = balance;
        fee = x -> x * balance / 100;
    }
    private Account() { owner = ""; }
    public String name() { return owner; }
    float64 pay(float64 amount) { latest += 0; return balance -= amount + fee(amount); }
    String pay(String what) { return "cannot pay in " + what; }
    void note(float64 x) { history[-1, 0] = x; }
    <E extends Number> E twice(E x) { return x + x; }
    private void audit() {}
    static int32 version() { return 3; }
}
class Savings extends Account {
    Savings() { super("bank"); }
    @Override public String name() { return "savings of " + owner; }
}
class Pair<T> {
    T first, second;
    Pair(T first, T second) { this.first = first; this.second = second; }
    T last() { return second; }
}
static String greet(Named who) { return who.name(); }
static (int64, (String, Tensor<float32>)) nested() { return (1, ("a", Tensor.ones([2]))); }
static float64 gap((float64, float64) ends) { return ends[1] - ends[0]; }
static <E extends Float> E rms(Tensor<E> t, E floor = 0) { return (t * t).mean().sqrt() + floor; }
static <E> Tensor<E> blank(int64 n) { return Tensor.zeros<E>([n]); }
@Grad static float64 valley(Tensor<float64> x) {
    return (100 * (x[1:] - x[:-1] ** 2) ** 2 + (1 - x[:-1]) ** 2).sum();
}
static Module network() { return heap Sequential([heap Linear(3, 4, 1), heap Linear(4, 2, 2)]); }
"""


@pytest.fixture(scope="module")
def m():
    return oblea.compile(SOURCE)


def test_tuples_pass_both_ways(m):
    count, (text, ones) = m.nested()
    assert (count, text, ones.tolist()) == (1, "a", [1, 1])
    assert m.gap((1, 3.5)) == 2.5
    with pytest.raises(TypeError, match="argument 'ends'"):
        m.gap((1, 2, 3))


def test_scipy_takes_a_gradient_as_it_stands(m):
    from scipy.optimize import minimize

    value, slope = m.valley(np.zeros(2))
    assert (value, slope.tolist()) == (1, [-2, 0])
    np.testing.assert_allclose(minimize(m.valley, np.zeros(4), jac=True).x, 1, atol=1e-5)


def test_constructors_and_methods(m):
    account = m.Account("ada", balance=50)
    assert account.pay(10) == 35
    assert account.pay("kind") == "cannot pay in kind"
    assert account.pay(amount=2) == 32
    assert (m.greet(account), m.Savings().name()) == ("ada", "savings of bank")
    assert m.Account.version() == 3
    assert {"pay", "owner"} <= set(dir(account))


def test_generics_follow_the_arguments(m):
    assert m.rms(np.array([1, 7], np.float32)) == 5
    assert m.rms(np.array([2.0, 14.0]), floor=1) == 11
    assert m["blank<int16>"](2).dtype == np.int16
    assert m.Account("ada").twice(np.int8(100)) == -56
    assert m.Pair("a", "b").last() == "b"
    with pytest.raises(TypeError, match="needs a float type"):
        m.rms(np.array([1, 7]))


def test_private_and_final_hold(m):
    account = m.Account("ada")
    with pytest.raises(AttributeError, match="private"):
        _ = account.balance
    with pytest.raises(AttributeError, match="private"):
        account.balance = 1e6
    with pytest.raises(AttributeError, match="final"):
        account.owner = "eve"
    with pytest.raises(AttributeError):
        account.audit()
    with pytest.raises(TypeError):
        m.Account()
    assert "balance" not in repr(account) + str(dir(account))
    assert (account.owner, account.pay(0)) == ("ada", 10)


@pytest.mark.parametrize("send", [copy.deepcopy, lambda x: pickle.loads(pickle.dumps(x))])
def test_a_copy_keeps_its_class_secrets_cycles_and_shared_memory(m, send):
    account, savings = m.Account("ada", 50), m.Savings()
    account.partner, savings.partner = savings, account
    twin, other = send([account, savings])
    assert (twin.pay(10), account.pay(0)) == (35, 50)
    assert m.greet(twin.partner) == "savings of bank"
    other.note(7)
    assert twin.partner.latest.tolist() == [7, 0]
    assert twin.partner.partner.pay(0) == 35
    assert savings.latest.tolist() == [0, 0]


def test_a_model_goes_to_another_process_whole(m, python, tmp_path):
    network, x = m.network(), np.ones((1, 3), np.float32)
    (tmp_path / "model").write_bytes(pickle.dumps((network, m.Pair(1.5, 2.5), x)))
    shown = python("""
import pickle
network, pair, x = pickle.load(open("model", "rb"))
print(network.forward(x).tolist(), pair.last())
""")
    assert shown == f"{network.forward(x).tolist()} 2.5\n"


def test_a_pickle_that_holds_a_record_opens():
    stored = (
        b"coblea._objects\nitself\n(ccopyreg\n__newobj__\n(coblea\nRecord\ntR"
        b"((dVowner\nVada\ns(dV_type_name\nVAccount\nstbtR."
    )
    assert repr(pickle.loads(stored)) == "Account(owner='ada')"


def test_a_generic_method_without_arguments_asks_for_its_type():
    module = oblea.compile("class Box { <R extends Float> R zero() { return 0; } }")
    with pytest.raises(TypeError, match="cannot infer"):
        module.Box().zero()
