-- Spark SQL filters over the input's own columns. Each can follow WHERE.

-- 1. Pattern 8e40dec07e93: 349 rows
`browser` = 'Chrome' AND substring_index(`ip`, ':', -1) LIKE '203.0.113.%' AND `ip` RLIKE r'^(?i:::ffff:)?((25[0-5]|(2[0-4]|1\d|[1-9]|)\d)\.?\b){4}\z' AND `os` = 'Android'

-- 2. Pattern 86f06f7cab9e: 800 rows
substring_index(`ip`, ':', -1) LIKE '203.0.113.%' AND `ip` RLIKE r'^(?i:::ffff:)?((25[0-5]|(2[0-4]|1\d|[1-9]|)\d)\.?\b){4}\z'

-- 3. Pattern 035ef4018689: 268 rows
`browser` = 'Chrome' AND `os` = 'Android' AND `publisher` = 'pub-1'

-- 4. Pattern 12ceab0627e3: 194 rows
`browser` = 'Chrome' AND `os` = 'Android' AND `publisher` = 'pub-2'

-- 5. Pattern d67559e5f3a8: 768 rows
`browser` = 'Chrome' AND `os` = 'Android' AND `slot` = 'banner'

-- 6. Pattern 31462d31cb51: 1,758 rows
`browser` = 'Chrome' AND `os` = 'Android'

-- 7. Pattern 0e5c54cadcc4: 594 rows
`publisher` = 'pub-1'

-- 8. Pattern 674bbf96bdb9: 686 rows
`browser` = 'Safari' AND `os` = 'iOS'

-- 9. Pattern d8bd6a34e4fc: 453 rows
`browser` = 'Edge' AND `os` = 'Windows'

-- 10. Pattern 552f1cbde2ec: 295 rows
`browser` = 'Safari' AND `os` = 'macOS'

-- The rest: rows that match no pattern
NOT coalesce((`browser` = 'Chrome' AND substring_index(`ip`, ':', -1) LIKE '203.0.113.%' AND `ip` RLIKE r'^(?i:::ffff:)?((25[0-5]|(2[0-4]|1\d|[1-9]|)\d)\.?\b){4}\z' AND `os` = 'Android')
  OR (substring_index(`ip`, ':', -1) LIKE '203.0.113.%' AND `ip` RLIKE r'^(?i:::ffff:)?((25[0-5]|(2[0-4]|1\d|[1-9]|)\d)\.?\b){4}\z')
  OR (`browser` = 'Chrome' AND `os` = 'Android' AND `publisher` = 'pub-1')
  OR (`browser` = 'Chrome' AND `os` = 'Android' AND `publisher` = 'pub-2')
  OR (`browser` = 'Chrome' AND `os` = 'Android' AND `slot` = 'banner')
  OR (`browser` = 'Chrome' AND `os` = 'Android')
  OR (`publisher` = 'pub-1')
  OR (`browser` = 'Safari' AND `os` = 'iOS')
  OR (`browser` = 'Edge' AND `os` = 'Windows')
  OR (`browser` = 'Safari' AND `os` = 'macOS'), FALSE)
