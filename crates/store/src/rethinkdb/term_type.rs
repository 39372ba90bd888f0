//! The numbers by which RethinkDB's protocol names its terms, from its `ql2.proto`.

#[derive(Debug, Clone, Copy)]
pub(super) enum TermType {
    And = 67,
    Args = 154,
    Between = 182,
    Branch = 65,
    Changes = 152,
    Db = 14,
    DbCreate = 57,
    DbList = 59,
    Func = 69,
    Funcall = 64,
    GetAll = 78,
    IndexCreate = 75,
    Insert = 56,
    Json = 98,
    MakeArray = 2,
    Maxval = 181,
    Now = 103,
    Object = 143,
    Or = 66,
    OrderBy = 41,
    Replace = 55,
    Table = 15,
    TableCreate = 60,
    Var = 10,
}
