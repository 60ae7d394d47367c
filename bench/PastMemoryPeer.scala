import java.nio.file.Files
import org.apache.spark.{SparkConf, SparkContext}

/** Workloads on many times more data than memory. Prints one JSON line, as SparkPeer does. */
object PastMemoryPeer {
  val Partitions = 8

  def main(args: Array[String]): Unit = {
    val Array(dir, _, name) = args
    val sc = new SparkContext(new SparkConf().setAppName("peer"))
    sc.setLogLevel("ERROR")
    def keyed(paths: String, length: Int) =
      sc.textFile(paths, Partitions).map(line => (line.substring(0, length), line.substring(length)))
    val both = s"$dir/left,$dir/right"

    val start = System.nanoTime
    val answer = name match {
      case "bigSort" =>
        val out = Files.createTempDirectory("sorted").resolve("out").toFile
        keyed(both, 10).sortByKey(numPartitions = Partitions).map { case (key, rest) => key + rest }
          .saveAsTextFile(out.getPath)
        val bytes = out.listFiles.filter(_.getName.startsWith("part-")).map(_.length).sum
        new scala.reflect.io.Directory(out.getParentFile).deleteRecursively()
        bytes.toString
      case "bigGroup" =>
        keyed(both, 5).groupByKey(Partitions).map { case (_, rests) => (1L, rests.size.toLong, rests.size) }
          .reduce((a, b) => (a._1 + b._1, a._2 + b._2, a._3 max b._3)).productIterator.mkString(" ")
      case "bigJoin" =>
        keyed(s"$dir/left", 6).join(keyed(s"$dir/right", 6), Partitions)
          .filter { case (_, (left, right)) => left < right }.count().toString
      case "bigDistinct" => keyed(s"$dir/left", 10).keys.distinct(1).count().toString
    }
    println(f"""{"workload":"$name","answer":"$answer","seconds":[${(System.nanoTime - start) / 1e9}%.3f]}""")
    sc.stop()
  }
}
