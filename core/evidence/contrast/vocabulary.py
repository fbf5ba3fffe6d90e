"""The little English that comparing needs: which words mean the same, and which mean little."""

from core.text.terms import stem


def _stems(words: str) -> frozenset[str]:
    return frozenset(map(stem, words.split()))


# A policy says "retention" where a release note says "keeps". The first word stands for the rest.
_SAME = (
    "keep kept retain retention stored preserve held hold",
    "cost price priced charge fee pay paid bill billed",
    "allow permit",
    "require must need mandatory mandate requirement compulsory oblige",
    "end eol sunset retire retirement shutdown discontinue cease",
    "expire expiry expiration valid validity lifetime",
    "start begin began commence",
    "deadline due close",
    "delete purge erase deletion",
    "employee staff worker headcount",
    "user seat",
    "plan tier",
    "reply respond response",
    "notify notification told inform",
    "buy bought purchase",
    "size largest biggest",
    "weight weigh",
    "stable stability",
    "licence license",
    "run execute",
    "long length duration",
    "uptime availability",
    "recommend advise recommendation",
    "reimburse reimbursement",
)
_STANDS_FOR = {stem(word): stem(words.split()[0]) for words in _SAME for word in words.split()}


def concept(word: str) -> str:
    root = stem(word)
    return _STANDS_FOR.get(root, root)


PROPERTIES = frozenset(_STANDS_FOR.values())
# Anything has a size or a length, so sharing one of these says little.
VAGUE = _stems("long size require allow run")
# They tell of time, change, amount or the telling itself, and so never of the subject.
FILLER = (
    _stems(
        """now currently current today still already just only new newly again soon yet ever always
    each every all per up down out off over under after before until till since within through
    across between during via without against above below here other another same both either own
    one two three four five six seven eight nine ten twelve thirty sixty ninety
    some many much few may might shall get got make made take took give given go goes
    going went come came become became use set put let see say said says tell announce
    confirm state note according remain stay continue unchanged change raise rise rose risen
    increase decrease reduce lower cut drop fall fell extend shorten lengthen double halve move
    grow grew bump lift jump revise amend update adjust push bring brought previously formerly earlier
    later instead rather ago next last first longer shorter higher fewer less least maximum max
    minimum min limit cap ceiling exceed total around approximately roughly nearly almost
    effective immediately automatically officially generally available provide offer include apply
    receive able cannot never don doesn isn aren won ll re ve please however therefore because
    unless once like well very too second minute hour day week month year period time number
    amount version release reminder stand stood reach date people place january february march april
    june july august september october november december monday tuesday wednesday thursday friday
    saturday sunday q1 q2 q3 q4 utc otherwise existing bigger larger smaller"""
    )
    - PROPERTIES
)
# To say that something holds for one of these is to say that it holds.
ANYONE = frozenset(
    {
        concept(word)
        for word in ("customer", "user", "account", "company", "business", "organisation")
    }
)
# They end like plurals, and seldom are.
PRESENT_VERBS = "lets|allows|requires|needs|costs|pays|earns|keeps|takes|gets|supports|accepts|adds"
UP = _stems("increase raise rise rose risen grow grew higher larger bigger longer lengthen")
DOWN = _stems("decrease reduce lower cut fall fell smaller shorter shorten fewer")
# Two statements that take different words from one of these lines are about different things.
_EXCLUSIVE = (
    "input output",
    "read write",
    "upload download",
    "inbound outbound",
    "ingress egress",
    "import export",
    "internal external",
    "public private",
    "domestic international",
    "start end",
    "open deadline",
    "men women",
    "adult child children infant",
    "production staging sandbox development",
    "critical high medium low",
    "free basic starter standard pro premium business enterprise",
    "revenue profit loss margin",
    "gross net",
    "average median peak",
    "width height depth weight",
    "north south east west",
    "weekday weekend",
    "soft hard",
    "employer employee",
    "buyer seller",
    "landlord tenant",
    "free cost",
)
EXCLUSIVE = tuple(frozenset(map(concept, words.split())) for words in _EXCLUSIVE)
