-- Spark SQL filters over the input's own columns. Each can follow WHERE.

-- 1. Pattern 86f06f7cab9e: 200 rows
`ip` LIKE '203.0.113.%' AND `ip` RLIKE r'^((25[0-5]|(2[0-4]|1\d|[1-9]|)\d)\.?\b){4}\z'

-- All rows but those of the causes to act on
NOT coalesce((`ip` LIKE '203.0.113.%' AND `ip` RLIKE r'^((25[0-5]|(2[0-4]|1\d|[1-9]|)\d)\.?\b){4}\z'), FALSE)
