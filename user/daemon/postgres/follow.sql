PERFORM bloomgate.follow(tag, relation, current_setting('bloomgate.key')::name);
    PERFORM bloomgate.place_triggers(true);
