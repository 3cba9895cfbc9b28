-- Runs a task again and again from nginx's timers, until the worker exits.
local _M = {}

-- task(is_wanted) gives the seconds until its next run. is_wanted() turns false once a newer run has been set, or the
-- worker is exiting. No run and its wait may take as long as watchdog_s. Gives a function that starts a run at once.
function _M.start(task, watchdog_s)
    local newest, seen = 0, nil
    local run

    local function run_after(seconds)
        newest = newest + 1
        ngx.timer.at(seconds, run, newest)
    end

    function run(premature, number)
        local function is_wanted()
            return number == newest and not premature and not ngx.worker.exiting()
        end
        local seconds = is_wanted() and task(is_wanted)
        if is_wanted() then
            run_after(seconds)
        end
    end

    run_after(0)
    -- nginx drops a timer when too many are pending or running, which would end the task for good.
    ngx.timer.every(watchdog_s, function(premature)
        if seen == newest and not premature then
            run_after(0)
        end
        seen = newest
    end)
    return function()
        run_after(0)
    end
end

return _M
