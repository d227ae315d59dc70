"""Search finds apps by words, by filters, and by wishes: sentences that say what someone wants to do."""
