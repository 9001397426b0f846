"""English words that anybody uses about anything, and that so name no subject.

In ten records they are as rare as `kubernetes`, so counting cannot tell the two apart.
"""

from cairnd.text.query import STOP_WORDS
from cairnd.text.terms import words_of

_WORDS = """
    no not don't doesn't didn't isn't aren't can't won't wasn't couldn't shouldn't cannot
    yes yeah yep nope ok okay sure please thanks thank sorry hello hi hey hmm oh cool nice great
    good better best bad fine perfect right wrong well done ready
    all also again ahead already always another anything anyway around away back because before
    after both each either else enough even ever every everything here instead just like likely
    many may maybe might more most much must never next nothing now off once only other out over
    own quite rather really same since something sometimes soon still such through today too under
    until up down very via while within without yet actually currently exactly probably
    one two three first second last new old little big small long short whole few bit lot
    thing stuff way time part kind case idea point sense reason problem issue question example
    add ask become begin bring carry change check come continue explain find finish fix get give go
    happen help keep know leave let look make mean move need proceed put remove run say see seem
    show sound start stop take tell think try turn understand undo update use wait want work write
"""
_PROGRAMMING_WORDS = """
    app bug build call code create data error fail file function line name number print program
    project read repo script set test user value
"""

EVERYDAY_TERMS = frozenset(words_of(" ".join([_WORDS, *STOP_WORDS])).split())
# What is said of any program.
PROGRAMMING_TERMS = frozenset(words_of(_PROGRAMMING_WORDS).split())
