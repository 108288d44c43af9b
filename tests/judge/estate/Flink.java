import java.util.HashMap;
import java.util.Map;
import org.apache.flink.configuration.Configuration;
import org.apache.flink.table.api.TableEnvironment;
import org.apache.flink.types.Row;
import org.apache.flink.types.RowKind;

/** Prints the rows that a changelog leaves. The argument is the CREATE TABLE of `t`. */
public class Flink {
    public static void main(String[] arguments) throws Exception {
        var settings = Map.of(
            "parallelism.default", "1",
            "rest.bind-address", "127.0.0.1",
            "jobmanager.bind-host", "127.0.0.1",
            "taskmanager.bind-host", "127.0.0.1");
        var tables = TableEnvironment.create(Configuration.fromMap(settings));
        tables.executeSql(arguments[0]);
        var counts = new HashMap<String, Integer>();
        try (var rows = tables.executeSql("SELECT * FROM t").collect()) {
            rows.forEachRemaining((Row row) -> {
                boolean adds = row.getKind() == RowKind.INSERT || row.getKind() == RowKind.UPDATE_AFTER;
                counts.merge(row.toString().substring(2), adds ? 1 : -1, Integer::sum);
            });
        }
        counts.forEach((row, count) -> {
            if (count != 0) System.out.println(count + " " + row);
        });
        System.exit(0);
    }
}
