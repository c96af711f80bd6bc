import pytest

from jobctl.errors import InvalidInput
from jobctl.model.cron_words import describe

WORDS = {
    "30 2 * * *": "at 02:30 every day",
    "*/15 * * * 1-5": "every 15 minutes, Monday to Friday",
    "* * * * *": "every minute",
    "* * * * * *": "every second",
    "@hourly": "every hour",
    "@weekly": "at 00:00 every Sunday",
    "@yearly": "at 00:00 on the 1st of January",
    "@Reboot": "once per boot",
    "*/45 * * * *": "every hour at :00 and :45",
    "5-55/10 * * * *": "every 10 minutes between :05 and :55",
    "23 */2 * * *": "every 2 hours at :23",
    "23 0-20/2 * * *": "every 2 hours from 00:23 to 20:23",
    "0 22-2 * * *": "every hour from 22:00 to 02:00",
    "0 9,17 * * SAT,SUN": "at 09:00 and 17:00 every Saturday and Sunday",
    "*/15 9-17 * * *": "every 15 minutes from 09:00 to 17:45",
    "*/20 */2 * * *": "every 20 minutes, in every 2nd hour from midnight",
    "15 30 9 * * FRI-MON": "at 09:30:15, Friday to Monday",
    "30 * * * * *": "every minute at second 30",
    "30 5 * * * *": "every hour at :05, second 30",
    "*/10 0-4 * * * *": "every 10 seconds during minutes 0 to 4",
    "0 0 15,L * *": "at 00:00 on the 15th and the last day of every month",
    "0 0 LW * ?": "at 00:00 on the last weekday of every month",
    "0 0 12W 6 *": "at 00:00 on the weekday nearest the 12th of June",
    "0 0 * * 1#1,5L": "at 00:00 on the first Monday and the last Friday of every month",
    "0 3 1-7 * 1": "at 03:00 on the 1st to 7th of every month and every Monday",
    "0 0 1-7 * */7": "at 00:00 on the 1st to 7th of every month, if it is a Sunday",
    "0 0 1-31 * MON": "at 00:00 every day",
    "0 0 */2 * *": "at 00:00 on every 2nd day from the 1st to the 31st of every month",
    "0 0 * NOV-FEB *": "at 00:00 every day in November to February",
    "0 0 0 1 1 * 2028,2030": "at 00:00 on the 1st of January, in 2028 and 2030",
}


@pytest.mark.parametrize("text", WORDS)
def test_words(text):
    assert describe(text) == WORDS[text]


def test_bad_syntax_is_refused():
    with pytest.raises(InvalidInput):
        describe("61 * * * *")
