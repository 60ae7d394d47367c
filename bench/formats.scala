import org.apache.hadoop.io.compress.GzipCodec
import org.apache.spark.sql.{DataFrameReader, Encoders, SparkSession}

case class Visit(id: Double, user: String, city: String, bytes: Double, time: Double)

/** Spark's side of formats.ts. It is given each schema, and prints one JSON line for each step. */
object FormatsPeer {
  val Cities = Array("Lagos", "São Paulo", "Zürich", "Paris, Texas")

  def main(args: Array[String]): Unit = {
    val Array(dir, rows, runs, formats @ _*) = args
    val spark = SparkSession.builder().getOrCreate()
    val sc = spark.sparkContext
    val visits = sc.range(0, rows.toLong, 1, 8).map { n =>
      Visit(n.toDouble, "user" + n * 7919 % 100000, Cities((n % 4).toInt), (n * 31 % 9973).toDouble, 1.7e12 + n * 37)
    }
    val lines = visits.map(v => s"${v.id.toLong} ${v.user} ${v.city} ${v.bytes.toLong} ${v.time.toLong}")
    val table = spark.createDataFrame(visits)
    def reader: DataFrameReader = spark.read.schema(Encoders.product[Visit].schema)
    def total(frame: org.apache.spark.sql.DataFrame): Double = frame.rdd.map(_.getAs[String]("city").length).sum()
    def textTotal(path: String): Double = sc.textFile(path, 8).map(_.length).sum()

    def time(step: String)(body: Int => Any): Unit = {
      val results = (0 until runs.toInt).map { run =>
        val start = System.nanoTime()
        val answer = body(run)
        ((System.nanoTime() - start) / 1e9, answer)
      }
      val answer = results.head._2 match { case n: Double => n.toLong; case _ => 0L }
      println(s"""{"step":"$step","seconds":${results.map(_._1).min},"answer":$answer}""")
    }
    def both(format: String)(write: String => Unit)(read: String => Double): Unit = {
      time(s"write $format")(run => write(s"$dir/spark-$format-$run"))
      time(s"read $format")(_ => read(s"$dir/spark-$format-0"))
    }

    formats.foreach {
      case f @ "text" => both(f)(lines.saveAsTextFile)(textTotal)
      case f @ "gzip" => both(f)(lines.saveAsTextFile(_, classOf[GzipCodec]))(textTotal)
      case "zstd" => // Spark has no zstd codec for text files without Hadoop's native library.
      case f @ "jsonLines" => both(f)(table.write.json)(path => total(reader.json(path)))
      case f @ "csv" => both(f)(table.write.option("header", true).csv)(path => total(reader.option("header", true).csv(path)))
      case f @ "parquet" => both(f)(table.write.parquet)(path => total(reader.parquet(path)))
      case f @ "object" => both(f)(visits.saveAsObjectFile)(sc.objectFile[Visit](_).map(_.city.length).sum())
      case "wholeText" => time("read wholeText")(_ => sc.wholeTextFiles(s"$dir/small", 8).map(_._2.length).sum())
      case "binary" => time("read binary")(_ => sc.binaryFiles(s"$dir/small", 8).map(_._2.toArray().length).sum())
    }
    spark.stop()
  }
}
