-- Spark SQL filters over the input's own columns. Each can follow WHERE.

-- 1. Pattern 3c59d4a0c2f4: 800 rows
substring_index(`ip`, ':', -1) LIKE '203.0.113.%' AND `ip` RLIKE r'^(?i:::ffff:)?((25[0-5]|(2[0-4]|1\d|[1-9]|)\d)\.?\b){4}\z' AND try_cast(split_part(substring_index(`ip`, ':', -1), '.', 4) AS INT) BETWEEN 0 AND 7

-- The rest: rows that match no pattern
NOT coalesce((substring_index(`ip`, ':', -1) LIKE '203.0.113.%' AND `ip` RLIKE r'^(?i:::ffff:)?((25[0-5]|(2[0-4]|1\d|[1-9]|)\d)\.?\b){4}\z' AND try_cast(split_part(substring_index(`ip`, ':', -1), '.', 4) AS INT) BETWEEN 0 AND 7), FALSE)
