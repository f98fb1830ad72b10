-- Spark SQL filters over the input's own columns. Each can follow WHERE.

-- 1. Pattern 35755dfe69c4: 330 rows
`installed` = '0' AND `publisher` = 'pub-1'

-- 2. Pattern 61571aa4a7e5: 416 rows
`installed` = '0' AND `os` = 'Android' AND `slot` = 'banner'

-- 3. Pattern 2b7c9d93cc3f: 282 rows
`installed` = '0' AND `ip` LIKE '203.0.113.%' AND `ip` RLIKE r'^((25[0-5]|(2[0-4]|1\d|[1-9]|)\d)\.?\b){4}\z' AND `slot` = 'banner'

-- 4. Pattern 5cd053f6c7a0: 992 rows
`installed` = '0' AND `os` = 'Android'

-- The rest: rows that match no pattern
NOT coalesce((`installed` = '0' AND `publisher` = 'pub-1')
  OR (`installed` = '0' AND `os` = 'Android' AND `slot` = 'banner')
  OR (`installed` = '0' AND `ip` LIKE '203.0.113.%' AND `ip` RLIKE r'^((25[0-5]|(2[0-4]|1\d|[1-9]|)\d)\.?\b){4}\z' AND `slot` = 'banner')
  OR (`installed` = '0' AND `os` = 'Android'), FALSE)
