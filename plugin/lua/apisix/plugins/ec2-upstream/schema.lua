-- Generated from plugin/declarations/schema.ts by `npm run generate`. Do not edit.
return {
    type = "object",
    properties = {
        name = {
            type = "string",
            pattern = "^[a-zA-Z0-9._-]{1,60}$",
            description = "Up to 60 letters, digits, dots, dashes or underscores. The upstream's id is `ec2-NAME`.",
            patternErrorMessage = "expected 1 to 60 letters, digits, dots, dashes or underscores",
        },
        region = {
            description = "The AWS region. Default: the controller's.",
            type = "string",
            pattern = "^[a-z]{2,4}(-[a-z]{1,20}){1,3}-[0-9]{1,2}$",
            patternErrorMessage = "expected a region such as us-east-1",
        },
        tags = {
            description = "An instance must have all of these tags. A value may be a list of alternatives. Case matters, and `*` is the only wildcard (`\\*` is a literal star).",
            type = "object",
            propertyNames = { type = "string", minLength = 1, maxLength = 128 },
            additionalProperties = {
                anyOf = {
                    { type = "string", minLength = 1, maxLength = 255 },
                    {
                        minItems = 1,
                        type = "array",
                        items = { type = "string", minLength = 1, maxLength = 255 },
                    },
                },
            },
        },
        filters = {
            description = "Raw EC2 filters, each with `name` and `values`. Prefer `tags`, which let upstreams share calls to AWS.",
            minItems = 1,
            type = "array",
            items = {
                type = "object",
                properties = {
                    name = { type = "string", minLength = 1, maxLength = 255 },
                    values = {
                        minItems = 1,
                        type = "array",
                        items = { type = "string", minLength = 1, maxLength = 255 },
                    },
                },
                required = { "name", "values" },
                additionalProperties = false,
            },
        },
        auto_scaling_group = {
            description = "An instance must be in one of these groups. `*` is a wildcard.",
            anyOf = {
                { type = "string", minLength = 1, maxLength = 255 },
                {
                    minItems = 1,
                    type = "array",
                    items = { type = "string", minLength = 1, maxLength = 255 },
                },
            },
        },
        exclude_tags = {
            description = "An instance that has any one of these tags is left out.",
            type = "object",
            propertyNames = { type = "string", minLength = 1, maxLength = 128 },
            additionalProperties = {
                anyOf = {
                    { type = "string", minLength = 1, maxLength = 255 },
                    {
                        minItems = 1,
                        type = "array",
                        items = { type = "string", minLength = 1, maxLength = 255 },
                    },
                },
            },
        },
        credentials = {
            description = "The entry under `credentials` in the controller's file to call AWS with.",
            type = "string",
            pattern = "^[a-zA-Z0-9._-]{1,64}$",
            patternErrorMessage = "expected 1 to 64 letters, digits, dots, dashes or underscores",
        },
        nodes = {
            description = "Fixed addresses (`HOST` or `HOST:PORT`) to use in place of a selector. They are probed only if their own source has `health`. Discovery mode refuses host names.",
            minItems = 1,
            maxItems = 1000,
            type = "array",
            items = {
                type = "string",
                pattern = "^(\\[[0-9a-fA-F:.]{2,45}\\]|[a-zA-Z0-9][a-zA-Z0-9._-]{0,252})(:([1-9][0-9]{0,3}|[1-5][0-9]{4}|6[0-4][0-9]{3}|65[0-4][0-9]{2}|655[0-2][0-9]|6553[0-5]))?$",
                patternErrorMessage = "expected HOST or HOST:PORT, with no scheme or path, and an IPv6 address in brackets",
            },
        },
        sources = {
            description = "Several selectors in place of one, such as a main fleet and a canary.",
            minItems = 1,
            maxItems = 20,
            type = "array",
            items = {
                type = "object",
                properties = {
                    name = {
                        description = "The source's name in status and metrics. Default: its index.",
                        type = "string",
                        maxLength = 64,
                        pattern = "^[0-9]*[a-zA-Z._-][a-zA-Z0-9._-]*$",
                        patternErrorMessage = "expected letters, digits, dots, dashes or underscores, and not only digits",
                    },
                    region = {
                        description = "The AWS region. Default: the controller's.",
                        type = "string",
                        pattern = "^[a-z]{2,4}(-[a-z]{1,20}){1,3}-[0-9]{1,2}$",
                        patternErrorMessage = "expected a region such as us-east-1",
                    },
                    tags = {
                        description = "An instance must have all of these tags. A value may be a list of alternatives. Case matters, and `*` is the only wildcard (`\\*` is a literal star).",
                        type = "object",
                        propertyNames = { type = "string", minLength = 1, maxLength = 128 },
                        additionalProperties = {
                            anyOf = {
                                { type = "string", minLength = 1, maxLength = 255 },
                                {
                                    minItems = 1,
                                    type = "array",
                                    items = { type = "string", minLength = 1, maxLength = 255 },
                                },
                            },
                        },
                    },
                    filters = {
                        description = "Raw EC2 filters, each with `name` and `values`. Prefer `tags`, which let upstreams share calls to AWS.",
                        minItems = 1,
                        type = "array",
                        items = {
                            type = "object",
                            properties = {
                                name = { type = "string", minLength = 1, maxLength = 255 },
                                values = {
                                    minItems = 1,
                                    type = "array",
                                    items = { type = "string", minLength = 1, maxLength = 255 },
                                },
                            },
                            required = { "name", "values" },
                            additionalProperties = false,
                        },
                    },
                    auto_scaling_group = {
                        description = "An instance must be in one of these groups. `*` is a wildcard.",
                        anyOf = {
                            { type = "string", minLength = 1, maxLength = 255 },
                            {
                                minItems = 1,
                                type = "array",
                                items = { type = "string", minLength = 1, maxLength = 255 },
                            },
                        },
                    },
                    exclude_tags = {
                        description = "An instance that has any one of these tags is left out.",
                        type = "object",
                        propertyNames = { type = "string", minLength = 1, maxLength = 128 },
                        additionalProperties = {
                            anyOf = {
                                { type = "string", minLength = 1, maxLength = 255 },
                                {
                                    minItems = 1,
                                    type = "array",
                                    items = { type = "string", minLength = 1, maxLength = 255 },
                                },
                            },
                        },
                    },
                    credentials = {
                        description = "The entry under `credentials` in the controller's file to call AWS with.",
                        type = "string",
                        pattern = "^[a-zA-Z0-9._-]{1,64}$",
                        patternErrorMessage = "expected 1 to 64 letters, digits, dots, dashes or underscores",
                    },
                    nodes = {
                        description = "Fixed addresses (`HOST` or `HOST:PORT`) to use in place of a selector. They are probed only if their own source has `health`. Discovery mode refuses host names.",
                        minItems = 1,
                        maxItems = 1000,
                        type = "array",
                        items = {
                            type = "string",
                            pattern = "^(\\[[0-9a-fA-F:.]{2,45}\\]|[a-zA-Z0-9][a-zA-Z0-9._-]{0,252})(:([1-9][0-9]{0,3}|[1-5][0-9]{4}|6[0-4][0-9]{3}|65[0-4][0-9]{2}|655[0-2][0-9]|6553[0-5]))?$",
                            patternErrorMessage = "expected HOST or HOST:PORT, with no scheme or path, and an IPv6 address in brackets",
                        },
                    },
                    priority = {
                        description = "A lower priority gets requests only when all nodes of the higher ones fail. Default: 0.",
                        type = "integer",
                        minimum = -1000,
                        maximum = 1000,
                    },
                    share = {
                        description = "The percentage of its priority's requests that the source gets, whatever its size. Sources without a share divide the rest. If all have one, the shares are proportions.",
                        type = "integer",
                        minimum = 0,
                        maximum = 100,
                    },
                    port = {
                        description = "The port that requests go to. Default: 80, or 443 if `upstream.scheme` uses TLS.",
                        type = "integer",
                        minimum = 1,
                        maximum = 65535,
                    },
                    weight_by = {
                        description = "Multiplies `weight` by the instance's vCPUs, or by its `WeightedCapacity` in its group.",
                        type = "string",
                        enum = { "vcpus", "capacity" },
                    },
                    ready = {
                        description = "A check that a new instance must pass before it joins. Default: the probe of `health`.",
                        type = "object",
                        properties = {
                            min_age = {
                                description = "How long after its launch an instance may first join. It needs no probe.",
                                type = "string",
                                pattern = "^[0-9]{1,9}(\\.[0-9]{1,3})?(ms|s|m|h)$",
                                patternErrorMessage = "expected a duration with a unit, such as 500ms, 30s, 5m or 1h",
                            },
                            http_path = {
                                description = "The probe sends an HTTP/1.1 GET for this path, and follows no redirect.",
                                type = "string",
                                pattern = "^\\/[!-~]{0,1023}$",
                                patternErrorMessage = "expected a path that starts with / and has no spaces",
                            },
                            tcp = {
                                description = "The probe only opens a connection.",
                                type = "boolean",
                            },
                            grpc = {
                                description = "The probe calls gRPC's health service, for the whole server (`true`) or for the named service.",
                                anyOf = {
                                    { type = "boolean" },
                                    {
                                        type = "string",
                                        pattern = "^[!-~]{1,255}$",
                                        patternErrorMessage = "expected true, or the name of a service",
                                    },
                                },
                            },
                            grpc_method = {
                                description = "With `grpc`, the probe calls this method instead, and checks only its status code.",
                                type = "string",
                                pattern = "^\\/?[a-zA-Z0-9._]{1,255}\\/[a-zA-Z0-9_]{1,255}$",
                                patternErrorMessage = "expected a method such as /AWS.ALB/healthcheck",
                            },
                            headers = {
                                description = "Headers or gRPC metadata to send. Status and logs hide their values.",
                                type = "object",
                                propertyNames = {
                                    type = "string",
                                    pattern = "^[a-zA-Z0-9._-]{1,128}$",
                                    patternErrorMessage = "expected a header's name, and then its value, as NAME: VALUE",
                                },
                                additionalProperties = {
                                    type = "string",
                                    pattern = "^[ -~]{1,4096}$",
                                    patternErrorMessage = "expected one line of 1 to 4096 printable ASCII characters",
                                },
                            },
                            port = {
                                description = "The port to probe. Default: `traffic-port`, which is the node's.",
                                anyOf = {
                                    { type = "integer", minimum = 1, maximum = 65535 },
                                    {
                                        type = "string",
                                        pattern = "^traffic-port$",
                                        patternErrorMessage = "expected a number without quotes, or traffic-port",
                                    },
                                },
                            },
                            host = {
                                description = "The name for the `Host` header and SNI. Default: `upstream_host`, under `pass_host: rewrite`.",
                                type = "string",
                                pattern = "^[a-zA-Z0-9._-]{1,253}$",
                                patternErrorMessage = "expected a host name, with no scheme or port",
                            },
                            tls = {
                                description = "Whether the probe uses TLS. It follows `upstream.scheme` by default.",
                                type = "boolean",
                            },
                            timeout = {
                                description = "The time limit of one probe, from `10ms` to `2m`. Default: `2s`.",
                                type = "string",
                                pattern = "^[0-9]{1,9}(\\.[0-9]{1,3})?(ms|s|m|h)$",
                                patternErrorMessage = "expected a duration with a unit, such as 500ms, 30s, 5m or 1h",
                            },
                            statuses = {
                                description = "The codes that pass, such as `\"200,302\"` or `\"200-399\"`. Default: any 2xx, or 0 with `grpc`.",
                                anyOf = {
                                    {
                                        minItems = 1,
                                        maxItems = 400,
                                        type = "array",
                                        items = {
                                            anyOf = {
                                                { type = "integer", minimum = 0, maximum = 599 },
                                                {
                                                    type = "string",
                                                    maxLength = 2000,
                                                    pattern = "^[0-9]{1,3}(-[0-9]{1,3})?( *, *[0-9]{1,3}(-[0-9]{1,3})?)*$",
                                                    patternErrorMessage = "expected a status, a range such as 200-399, or several such as 200,302",
                                                },
                                            },
                                        },
                                    },
                                    { type = "integer", minimum = 0, maximum = 599 },
                                    {
                                        type = "string",
                                        maxLength = 2000,
                                        pattern = "^[0-9]{1,3}(-[0-9]{1,3})?( *, *[0-9]{1,3}(-[0-9]{1,3})?)*$",
                                        patternErrorMessage = "expected a status, a range such as 200-399, or several such as 200,302",
                                    },
                                },
                            },
                            successes = {
                                description = "How many probes in a row must pass. Default: 1.",
                                type = "integer",
                                minimum = 1,
                                maximum = 254,
                            },
                        },
                        additionalProperties = false,
                    },
                    health = {
                        description = "A continuous health check. A node that fails it is demoted, so that it gets no requests while another node works.",
                        type = "object",
                        properties = {
                            http_path = {
                                description = "The probe sends an HTTP/1.1 GET for this path, and follows no redirect.",
                                type = "string",
                                pattern = "^\\/[!-~]{0,1023}$",
                                patternErrorMessage = "expected a path that starts with / and has no spaces",
                            },
                            tcp = {
                                description = "The probe only opens a connection.",
                                type = "boolean",
                            },
                            grpc = {
                                description = "The probe calls gRPC's health service, for the whole server (`true`) or for the named service.",
                                anyOf = {
                                    { type = "boolean" },
                                    {
                                        type = "string",
                                        pattern = "^[!-~]{1,255}$",
                                        patternErrorMessage = "expected true, or the name of a service",
                                    },
                                },
                            },
                            grpc_method = {
                                description = "With `grpc`, the probe calls this method instead, and checks only its status code.",
                                type = "string",
                                pattern = "^\\/?[a-zA-Z0-9._]{1,255}\\/[a-zA-Z0-9_]{1,255}$",
                                patternErrorMessage = "expected a method such as /AWS.ALB/healthcheck",
                            },
                            headers = {
                                description = "Headers or gRPC metadata to send. Status and logs hide their values.",
                                type = "object",
                                propertyNames = {
                                    type = "string",
                                    pattern = "^[a-zA-Z0-9._-]{1,128}$",
                                    patternErrorMessage = "expected a header's name, and then its value, as NAME: VALUE",
                                },
                                additionalProperties = {
                                    type = "string",
                                    pattern = "^[ -~]{1,4096}$",
                                    patternErrorMessage = "expected one line of 1 to 4096 printable ASCII characters",
                                },
                            },
                            port = {
                                description = "The port to probe. Default: `traffic-port`, which is the node's.",
                                anyOf = {
                                    { type = "integer", minimum = 1, maximum = 65535 },
                                    {
                                        type = "string",
                                        pattern = "^traffic-port$",
                                        patternErrorMessage = "expected a number without quotes, or traffic-port",
                                    },
                                },
                            },
                            host = {
                                description = "The name for the `Host` header and SNI. Default: `upstream_host`, under `pass_host: rewrite`.",
                                type = "string",
                                pattern = "^[a-zA-Z0-9._-]{1,253}$",
                                patternErrorMessage = "expected a host name, with no scheme or port",
                            },
                            tls = {
                                description = "Whether the probe uses TLS. It follows `upstream.scheme` by default.",
                                type = "boolean",
                            },
                            timeout = {
                                description = "The time limit of one probe, from `10ms` to `2m`. Default: `2s`.",
                                type = "string",
                                pattern = "^[0-9]{1,9}(\\.[0-9]{1,3})?(ms|s|m|h)$",
                                patternErrorMessage = "expected a duration with a unit, such as 500ms, 30s, 5m or 1h",
                            },
                            statuses = {
                                description = "The codes that pass, such as `\"200,302\"` or `\"200-399\"`. Default: any 2xx, or 0 with `grpc`.",
                                anyOf = {
                                    {
                                        minItems = 1,
                                        maxItems = 400,
                                        type = "array",
                                        items = {
                                            anyOf = {
                                                { type = "integer", minimum = 0, maximum = 599 },
                                                {
                                                    type = "string",
                                                    maxLength = 2000,
                                                    pattern = "^[0-9]{1,3}(-[0-9]{1,3})?( *, *[0-9]{1,3}(-[0-9]{1,3})?)*$",
                                                    patternErrorMessage = "expected a status, a range such as 200-399, or several such as 200,302",
                                                },
                                            },
                                        },
                                    },
                                    { type = "integer", minimum = 0, maximum = 599 },
                                    {
                                        type = "string",
                                        maxLength = 2000,
                                        pattern = "^[0-9]{1,3}(-[0-9]{1,3})?( *, *[0-9]{1,3}(-[0-9]{1,3})?)*$",
                                        patternErrorMessage = "expected a status, a range such as 200-399, or several such as 200,302",
                                    },
                                },
                            },
                            successes = {
                                description = "How many probes in a row must pass. Default: 1.",
                                type = "integer",
                                minimum = 1,
                                maximum = 254,
                            },
                            interval = {
                                description = "The time between probes, from `100ms` to `1h`. Default: `10s`.",
                                type = "string",
                                pattern = "^[0-9]{1,9}(\\.[0-9]{1,3})?(ms|s|m|h)$",
                                patternErrorMessage = "expected a duration with a unit, such as 500ms, 30s, 5m or 1h",
                            },
                            failures = {
                                description = "How many failures in a row make a node unhealthy. Default: 2.",
                                type = "integer",
                                minimum = 1,
                                maximum = 254,
                            },
                        },
                        additionalProperties = false,
                    },
                },
                additionalProperties = false,
            },
        },
        port = {
            description = "The port that requests go to. Default: 80, or 443 if `upstream.scheme` uses TLS.",
            type = "integer",
            minimum = 1,
            maximum = 65535,
        },
        weight_by = {
            description = "Multiplies `weight` by the instance's vCPUs, or by its `WeightedCapacity` in its group.",
            type = "string",
            enum = { "vcpus", "capacity" },
        },
        ready = {
            description = "A check that a new instance must pass before it joins. Default: the probe of `health`.",
            type = "object",
            properties = {
                min_age = {
                    description = "How long after its launch an instance may first join. It needs no probe.",
                    type = "string",
                    pattern = "^[0-9]{1,9}(\\.[0-9]{1,3})?(ms|s|m|h)$",
                    patternErrorMessage = "expected a duration with a unit, such as 500ms, 30s, 5m or 1h",
                },
                http_path = {
                    description = "The probe sends an HTTP/1.1 GET for this path, and follows no redirect.",
                    type = "string",
                    pattern = "^\\/[!-~]{0,1023}$",
                    patternErrorMessage = "expected a path that starts with / and has no spaces",
                },
                tcp = { description = "The probe only opens a connection.", type = "boolean" },
                grpc = {
                    description = "The probe calls gRPC's health service, for the whole server (`true`) or for the named service.",
                    anyOf = {
                        { type = "boolean" },
                        {
                            type = "string",
                            pattern = "^[!-~]{1,255}$",
                            patternErrorMessage = "expected true, or the name of a service",
                        },
                    },
                },
                grpc_method = {
                    description = "With `grpc`, the probe calls this method instead, and checks only its status code.",
                    type = "string",
                    pattern = "^\\/?[a-zA-Z0-9._]{1,255}\\/[a-zA-Z0-9_]{1,255}$",
                    patternErrorMessage = "expected a method such as /AWS.ALB/healthcheck",
                },
                headers = {
                    description = "Headers or gRPC metadata to send. Status and logs hide their values.",
                    type = "object",
                    propertyNames = {
                        type = "string",
                        pattern = "^[a-zA-Z0-9._-]{1,128}$",
                        patternErrorMessage = "expected a header's name, and then its value, as NAME: VALUE",
                    },
                    additionalProperties = {
                        type = "string",
                        pattern = "^[ -~]{1,4096}$",
                        patternErrorMessage = "expected one line of 1 to 4096 printable ASCII characters",
                    },
                },
                port = {
                    description = "The port to probe. Default: `traffic-port`, which is the node's.",
                    anyOf = {
                        { type = "integer", minimum = 1, maximum = 65535 },
                        {
                            type = "string",
                            pattern = "^traffic-port$",
                            patternErrorMessage = "expected a number without quotes, or traffic-port",
                        },
                    },
                },
                host = {
                    description = "The name for the `Host` header and SNI. Default: `upstream_host`, under `pass_host: rewrite`.",
                    type = "string",
                    pattern = "^[a-zA-Z0-9._-]{1,253}$",
                    patternErrorMessage = "expected a host name, with no scheme or port",
                },
                tls = {
                    description = "Whether the probe uses TLS. It follows `upstream.scheme` by default.",
                    type = "boolean",
                },
                timeout = {
                    description = "The time limit of one probe, from `10ms` to `2m`. Default: `2s`.",
                    type = "string",
                    pattern = "^[0-9]{1,9}(\\.[0-9]{1,3})?(ms|s|m|h)$",
                    patternErrorMessage = "expected a duration with a unit, such as 500ms, 30s, 5m or 1h",
                },
                statuses = {
                    description = "The codes that pass, such as `\"200,302\"` or `\"200-399\"`. Default: any 2xx, or 0 with `grpc`.",
                    anyOf = {
                        {
                            minItems = 1,
                            maxItems = 400,
                            type = "array",
                            items = {
                                anyOf = {
                                    { type = "integer", minimum = 0, maximum = 599 },
                                    {
                                        type = "string",
                                        maxLength = 2000,
                                        pattern = "^[0-9]{1,3}(-[0-9]{1,3})?( *, *[0-9]{1,3}(-[0-9]{1,3})?)*$",
                                        patternErrorMessage = "expected a status, a range such as 200-399, or several such as 200,302",
                                    },
                                },
                            },
                        },
                        { type = "integer", minimum = 0, maximum = 599 },
                        {
                            type = "string",
                            maxLength = 2000,
                            pattern = "^[0-9]{1,3}(-[0-9]{1,3})?( *, *[0-9]{1,3}(-[0-9]{1,3})?)*$",
                            patternErrorMessage = "expected a status, a range such as 200-399, or several such as 200,302",
                        },
                    },
                },
                successes = {
                    description = "How many probes in a row must pass. Default: 1.",
                    type = "integer",
                    minimum = 1,
                    maximum = 254,
                },
            },
            additionalProperties = false,
        },
        health = {
            description = "A continuous health check. A node that fails it is demoted, so that it gets no requests while another node works.",
            type = "object",
            properties = {
                http_path = {
                    description = "The probe sends an HTTP/1.1 GET for this path, and follows no redirect.",
                    type = "string",
                    pattern = "^\\/[!-~]{0,1023}$",
                    patternErrorMessage = "expected a path that starts with / and has no spaces",
                },
                tcp = { description = "The probe only opens a connection.", type = "boolean" },
                grpc = {
                    description = "The probe calls gRPC's health service, for the whole server (`true`) or for the named service.",
                    anyOf = {
                        { type = "boolean" },
                        {
                            type = "string",
                            pattern = "^[!-~]{1,255}$",
                            patternErrorMessage = "expected true, or the name of a service",
                        },
                    },
                },
                grpc_method = {
                    description = "With `grpc`, the probe calls this method instead, and checks only its status code.",
                    type = "string",
                    pattern = "^\\/?[a-zA-Z0-9._]{1,255}\\/[a-zA-Z0-9_]{1,255}$",
                    patternErrorMessage = "expected a method such as /AWS.ALB/healthcheck",
                },
                headers = {
                    description = "Headers or gRPC metadata to send. Status and logs hide their values.",
                    type = "object",
                    propertyNames = {
                        type = "string",
                        pattern = "^[a-zA-Z0-9._-]{1,128}$",
                        patternErrorMessage = "expected a header's name, and then its value, as NAME: VALUE",
                    },
                    additionalProperties = {
                        type = "string",
                        pattern = "^[ -~]{1,4096}$",
                        patternErrorMessage = "expected one line of 1 to 4096 printable ASCII characters",
                    },
                },
                port = {
                    description = "The port to probe. Default: `traffic-port`, which is the node's.",
                    anyOf = {
                        { type = "integer", minimum = 1, maximum = 65535 },
                        {
                            type = "string",
                            pattern = "^traffic-port$",
                            patternErrorMessage = "expected a number without quotes, or traffic-port",
                        },
                    },
                },
                host = {
                    description = "The name for the `Host` header and SNI. Default: `upstream_host`, under `pass_host: rewrite`.",
                    type = "string",
                    pattern = "^[a-zA-Z0-9._-]{1,253}$",
                    patternErrorMessage = "expected a host name, with no scheme or port",
                },
                tls = {
                    description = "Whether the probe uses TLS. It follows `upstream.scheme` by default.",
                    type = "boolean",
                },
                timeout = {
                    description = "The time limit of one probe, from `10ms` to `2m`. Default: `2s`.",
                    type = "string",
                    pattern = "^[0-9]{1,9}(\\.[0-9]{1,3})?(ms|s|m|h)$",
                    patternErrorMessage = "expected a duration with a unit, such as 500ms, 30s, 5m or 1h",
                },
                statuses = {
                    description = "The codes that pass, such as `\"200,302\"` or `\"200-399\"`. Default: any 2xx, or 0 with `grpc`.",
                    anyOf = {
                        {
                            minItems = 1,
                            maxItems = 400,
                            type = "array",
                            items = {
                                anyOf = {
                                    { type = "integer", minimum = 0, maximum = 599 },
                                    {
                                        type = "string",
                                        maxLength = 2000,
                                        pattern = "^[0-9]{1,3}(-[0-9]{1,3})?( *, *[0-9]{1,3}(-[0-9]{1,3})?)*$",
                                        patternErrorMessage = "expected a status, a range such as 200-399, or several such as 200,302",
                                    },
                                },
                            },
                        },
                        { type = "integer", minimum = 0, maximum = 599 },
                        {
                            type = "string",
                            maxLength = 2000,
                            pattern = "^[0-9]{1,3}(-[0-9]{1,3})?( *, *[0-9]{1,3}(-[0-9]{1,3})?)*$",
                            patternErrorMessage = "expected a status, a range such as 200-399, or several such as 200,302",
                        },
                    },
                },
                successes = {
                    description = "How many probes in a row must pass. Default: 1.",
                    type = "integer",
                    minimum = 1,
                    maximum = 254,
                },
                interval = {
                    description = "The time between probes, from `100ms` to `1h`. Default: `10s`.",
                    type = "string",
                    pattern = "^[0-9]{1,9}(\\.[0-9]{1,3})?(ms|s|m|h)$",
                    patternErrorMessage = "expected a duration with a unit, such as 500ms, 30s, 5m or 1h",
                },
                failures = {
                    description = "How many failures in a row make a node unhealthy. Default: 2.",
                    type = "integer",
                    minimum = 1,
                    maximum = 254,
                },
            },
            additionalProperties = false,
        },
        port_tag = {
            description = "A tag that overrides `port` for an instance. An instance with a malformed value is left out.",
            type = "string",
            minLength = 1,
            maxLength = 128,
        },
        address_type = {
            description = "Which of the instance's addresses to use. Default: `private`.",
            type = "string",
            enum = { "private", "public", "ipv6" },
        },
        device_index = {
            description = "The network interface that has the address. Default: 0.",
            type = "integer",
            minimum = 0,
            maximum = 255,
        },
        weight = {
            description = "Each node's weight. A weight of 0 leaves the node out. Default: 100.",
            type = "integer",
            minimum = 0,
            maximum = 1000000,
        },
        weight_tag = {
            description = "A tag that overrides `weight` for an instance.",
            type = "string",
            minLength = 1,
            maxLength = 128,
        },
        upstream = {
            description = "Other APISIX upstream fields, such as `type`, `scheme` and `timeout`. It cannot set the id, the nodes, discovery or `tls.client_key` (use `tls.client_cert_id`).",
            type = "object",
            propertyNames = { type = "string" },
            additionalProperties = {},
        },
        require_in_service = {
            description = "Members of a group that are known not to be `InService` are left out. `true` also leaves out those whose state is unknown, and is the default with `auto_scaling_group`. `false` ignores the state.",
            type = "boolean",
        },
        min_ready = {
            description = "The floor: edits, drains and evacuations wait rather than leave fewer healthy nodes than this.",
            type = "object",
            properties = {
                count = {
                    description = "The least number of healthy nodes. Default: 1.",
                    type = "integer",
                    minimum = 1,
                    maximum = 100000,
                },
                percent = {
                    description = "The least percentage, out of the instances that serve or are starting.",
                    type = "integer",
                    minimum = 0,
                    maximum = 100,
                },
            },
            additionalProperties = false,
        },
        drain_time = {
            description = "How long a removed node gets to finish its requests, up to `24h`. Default: the drain hook's `drain_time`.",
            type = "string",
            pattern = "^[0-9]{1,9}(\\.[0-9]{1,3})?(ms|s|m|h)$",
            patternErrorMessage = "expected a duration with a unit, such as 500ms, 30s, 5m or 1h",
        },
        slow_start = {
            description = "How long a new node takes to reach its full weight, up to `1h`.",
            type = "string",
            pattern = "^[0-9]{1,9}(\\.[0-9]{1,3})?(ms|s|m|h)$",
            patternErrorMessage = "expected a duration with a unit, such as 500ms, 30s, 5m or 1h",
        },
        sticky = {
            description = "Keeps each session on one node, with a cookie.",
            anyOf = {
                { type = "boolean" },
                {
                    type = "object",
                    properties = {
                        cookie = {
                            description = "The name of the gateway's cookie. Default: `ec2-` and a hash of `name`.",
                            type = "string",
                            pattern = "^[a-zA-Z0-9!#$%&*+.^_|~-]{1,128}$",
                            patternErrorMessage = "expected a cookie's name",
                        },
                        duration = {
                            description = "How long an idle session lasts, from `1s` to `168h`. Default: `24h`.",
                            type = "string",
                            pattern = "^[0-9]{1,9}(\\.[0-9]{1,3})?(ms|s|m|h)$",
                            patternErrorMessage = "expected a duration with a unit, such as 500ms, 30s, 5m or 1h",
                        },
                        same_site = {
                            description = "The cookie's `SameSite` attribute. Default: that of the followed cookie, or else `Lax`.",
                            type = "string",
                            enum = { "Lax", "Strict", "None" },
                        },
                        follow = {
                            description = "The application's own session cookie. The gateway sets and ends its cookie with this one, and not by `duration`.",
                            type = "string",
                            pattern = "^[a-zA-Z0-9!#$%&*+.^_|~-]{1,128}$",
                            patternErrorMessage = "expected a cookie's name",
                        },
                    },
                    additionalProperties = false,
                },
            },
        },
        zone_affinity = { description = "Each gateway prefers the nodes in its own zone.", type = "boolean" },
        outliers = {
            description = "Demotes a node, zone, source or version that fails far more requests than the rest. It needs `gateway_key`.",
            anyOf = {
                { type = "boolean" },
                {
                    type = "object",
                    properties = {
                        slow = {
                            description = "A response also counts as a failure if it takes this many times the other nodes' 90th percentile.",
                            type = "number",
                            minimum = 1.5,
                            maximum = 1000,
                        },
                    },
                    additionalProperties = false,
                },
            },
        },
        version_tag = {
            description = "A tag that gives an instance's version. Default: its image and launch template version.",
            type = "string",
            minLength = 1,
            maxLength = 128,
        },
        cloudwatch = {
            description = "Sends request and host counts to CloudWatch, as a load balancer does.",
            type = "boolean",
        },
        owner = {
            description = "The installation that serves this declaration. Default: `default`, or in a controller's file, that controller.",
            type = "string",
            pattern = "^[a-zA-Z0-9._-]{1,64}$",
            patternErrorMessage = "expected 1 to 64 letters, digits, dots, dashes or underscores",
        },
    },
    required = { "name" },
    additionalProperties = false,
}
