import org.apache.spark.sql.SparkSession

/** Spark's side of postgres.ts: its JDBC source, tuned, under DataFrames. It prints one JSON line for each run. */
object PostgresPeer {
  def main(args: Array[String]): Unit = {
    val Array(url, rows, partitions, runs) = args
    val spark = SparkSession.builder().getOrCreate()
    val options = Map(
      "url" -> s"$url&reWriteBatchedInserts=true", "driver" -> "org.postgresql.Driver",
      "batchsize" -> "10000", "fetchsize" -> "10000")
    val orders = spark.range(0, rows.toLong, 1, partitions.toInt).selectExpr(
      "id", "concat('customer ', id * 7919 % 100000) AS customer",
      "array('Lagos', 'São Paulo', 'Zürich', 'Paris, Texas')[id % 4] AS city", "int(id % 50) AS quantity",
      "cast(id * 31 % 99991 * 0.01 AS decimal(12, 2)) AS price", "id % 1000 / 8 AS weight",
      "timestamp_millis(1700000000000 + id * 37) AS at")

    def time(step: String)(body: Int => Any): Unit = for (run <- 0 until runs.toInt) {
      val start = System.nanoTime()
      val answer = body(run)
      println(s"""{"step":"$step","seconds":${(System.nanoTime() - start) / 1e9},"answer":"$answer"}""")
    }

    time("write") { run =>
      orders.write.format("jdbc").options(options).option("dbtable", s"spark_$run").mode("append").save()
      ""
    }
    def table = spark.read.format("jdbc").options(options).option("dbtable", "hibana_0")
      .option("partitionColumn", "id").option("lowerBound", 0).option("upperBound", rows)
      .option("numPartitions", partitions).load()
    time("read") { _ =>
      val all = "id + length(customer) + length(city) + quantity + bigint(price * 100) + bigint(weight * 8) + unix_millis(at) % 1000"
      table.selectExpr(s"sum($all)").head().getLong(0)
    }
    spark.stop()
  }
}
