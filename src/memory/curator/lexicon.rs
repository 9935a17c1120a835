//! The English words by which a statement is known to last, as alternatives of a pattern.

pub const PEOPLE: &str = "(?:step|half|grand|god|great)?[- ]?(?:wife|husband|partner|spouse|\
    fianc\\S+|girlfriend|boyfriend|ex|mother|father|mum|mom|mam|dad|parent|son|daughter|kid|child|\
    children|baby|toddler|teenager|twin|brother|sister|sibling|aunt|auntie|uncle|niece|nephew|\
    cousin|grandma|grandpa|granny|grandad|gran|nan|nana|in-law|family|eldest|youngest|oldest|\
    friend|mate|flatmate|roommate|housemate|lodger|tenant|neighbou?r|boss|manager|supervisor|\
    colleague|co-?worker|co-?founder|assistant|mentor|client|agent|editor|teacher|tutor|coach|\
    trainer|instructor|doctor|gp|dentist|therapist|physio\\w*|\\w+ologist|psychiatrist|optician|\
    surgeon|midwife|pharmacist|carer|vet|landlord|landlady|lawyer|solicitor|accountant|advis[eo]r|\
    cleaner|nanny|babysitter|childminder|gardener|plumber|electrician|builder|mechanic|barber|\
    hairdresser|contact|pet|dog|puppy|cat|kitten|rabbit|hamster|guinea pig|rat|ferret|parrot|\
    budgie|tortoise|snake|gecko|horse|pony|fish|chicken|hen|spaniel|terrier|labrador|collie|\
    retriever|greyhound|beagle|poodle)s?(?:-in-law)?";

/// What a person has one of, and keeps.
pub const ATTRIBUTES: &str = "favou?rite|preferred|usual|go-to|name|nickname|surname|pronouns|age|\
    height|weight|birthday|anniversary|wedding|address|postcode|zip code|home ?town|time ?zone|\
    e-?mail|number|username|language|nationality|religion|blood (?:type|group)|allerg(?:y|ies)|\
    prescription|medication|diet|size|job|role|title|employer|company|business|team|office|\
    shifts?|hours|commute|degree|major|thesis|school|university|salary|income|rate|budget|rent|\
    mortgage|lease|loan|pension|savings|bank|insurance|tax year|payday|contract|passport|visa|\
    licen[cs]e|membership|subscription|goal|hobby|hobbies|gym|seat|plate|code|pin|appointment|\
    exam|surgery|operation|flight|deadline|graduation|due date|bin day";

/// After "I am".
pub const TRAITS: &str = "allergic|intolerant|sensitive to|vegetarian|vegan|pesc[ae]tarian|\
    teetotal|sober|(?:gluten|dairy|lactose|nut)[- ]\\w+|co?eliac|diabetic|asthmatic|epileptic|\
    anae?mic|dyslexic|autistic|pregnant|expecting|deaf|blind|colou?r ?blind|hard of hearing|\
    disabled|(?:short|long|near|far)-?sighted|(?:left|right)[- ]handed|married|engaged|divorced|\
    separated|widowed|single|retired|unemployed|self[- ]employed|freelance|muslim|jewish|\
    christian|catholic|hindu|sikh|buddhist|atheist|gay|bi|trans|non-?binary|bilingual|fluent|\
    originally|from|based|born|(?:terrified|scared|afraid) of|claustrophobic|into|obsessed with|\
    learning|studying|saving (?:up|for)|training (?:for|to|as)|paying off|renovating|renting|\
    moving (?:to|house|in)|relocating|emigrating|getting married|retiring|starting (?:a|at|as|my)|\
    doing (?:a|my) (?:phd|masters?|degree)|in my (?:\\w+ year|\\w+ties|\\d0s)|\
    the (?:\\w+ )?(?:head|manager|owner|founder|director|lead|treasurer|secretary|carer|chair|\
    c[a-z]o)";

/// In the present tense, these tell of a habit or of how things stand.
pub const STANDING: &str = "live|work|love|adore|like|enjoy|hate|dislike|detest|loathe|prefer|own|\
    rent|drive|ride|cycle|commute|play|speak|teach|study|manage|lead|coach|volunteer|support|\
    follow|sing|collect|keep|grow|practi[sc]e|wear|use|take|avoid|eat|drink|smoke|earn|pay|owe|\
    weigh|suffer|struggle with|care for|look after|belong|attend|celebrate|observe|report to|\
    go by|come from|share|run (?:an?|my|our|the \\w+ (?:team|club|group))|\
    get (?:\\w+ )?(?:migraines|\\w*sick|hay ?fever|paid)";

/// In the past tense, these leave something changed.
pub const TURNING_POINTS: &str = "moved|relocated|emigrated|joined|graduated|retired|resigned|\
    quit|gave up|adopted|inherited|founded|grew up|studied|served|married|switched (?:to|jobs)|\
    became|started (?:a new|at|as|working|learning|taking|my)|stopped (?:eating|drinking|smoking|\
    taking)|bought (?:an?|our|my) (?:\\w+ ){0,2}(?:house|flat|apartment|home|car|van|bike|boat)|\
    (?:was|were|got|have been|been) (?:born|raised|diagnosed|prescribed|married|engaged|divorced|\
    promoted|laid off|made redundant|accepted)|had (?:an? |my )?(?:\\w+ )?(?:baby|surgery|\
    operation|transplant|replacement|stroke|heart attack)";

/// What one has, or is, only for the moment or only in a manner of speaking.
pub const FLEETING: &str = "bit|little|lot|few|couple|mess|idiot|question|problem|issue|error|bug|\
    idea|feeling|thought|clue|doubt|request|task|favou?r|headache|cold|cough|hangover|minute|\
    second|moment|hour|time|meeting|call|test|list|file|function|string|array|table|script|\
    spreadsheet|column|folder|query|variable|class|branch|leftovers?|guests?|people|nothing|\
    enough|some|no|to|it|this|that|these|those|you|them|him|her|the";

pub const HEALTH: &str = "allerg\\w+|intoleran\\w+|diabet\\w+|asthma\\w*|\\w+itis|migraines?|\
    blood|medic\\w+|\\d+ ?mg|diagnos\\w+|prescri\\w+|surgery|pregnant|co?eliac|epilep\\w+|adhd|\
    dementia|anxiety|depression|tablets?|pills?|take \\w+(?:ine?|ol|pril|pam|ide)|sober|\\w*sick";

pub const FINANCE: &str = "salary|earn|income|rent|mortgage|loan|owe|debt|pension|sav(?:ing|ings)|\
    bank|budget|tax|invest\\w*|insurance|paid|rate";

pub const WORK: &str = "work\\w*|job|employ\\w+|company|business|office|boss|manager|colleague|\
    freelance|shifts?|career|promoted|retired";

pub const PLACE: &str = "live|living|moved|moving|address|home ?town|based|grew up|born in|flat|\
    apartment|house|parked|time ?zone";

pub const PREFERENCE: &str = "love|adore|like|enjoy|hate|dislike|detest|loathe|prefer\\w*|\
    favou?rite|stand|never|always|vegan|vegetarian|eat|drink";

/// How a question begins.
pub const QUESTION: &str = "(?:what|which|who|when|where|why|how)(?:'?s)?\\b|(?:can|could|would|\
    will|should|do|does|did|is|are|am) (?:you|u|i|we|it|that|this|there|she|he|they|\\w+ing)\\b|\
    any\\b|got any";

/// How a request begins.
pub const REQUEST: &str = "please|pls|give|suggest|recommend|find|make|write|draft|help|tell|show|\
    put|keep|stop|skip|plan|book|set|quiz|explain|list|add|leave|use|avoid|don'?t|only|no\\b";
