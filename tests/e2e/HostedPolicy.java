import java.util.Map;
import org.apache.kafka.common.errors.PolicyViolationException;
import org.apache.kafka.server.policy.CreateTopicPolicy;

/** For topics named "hosted...", refuses what Confluent Cloud does not let its users set. */
public class HostedPolicy implements CreateTopicPolicy {
    public void validate(RequestMetadata request) {
        Map<String, String> settings = request.configs();
        boolean isSmall = Long.parseLong(settings.getOrDefault("segment.bytes", "52428800")) < 52428800;
        boolean isFixed = settings.containsKey("min.cleanable.dirty.ratio")
            || settings.containsKey("unclean.leader.election.enable");
        if (request.topic().startsWith("hosted") && (isSmall || isFixed)) {
            throw new PolicyViolationException("A config property is not allowed.");
        }
    }

    public void configure(Map<String, ?> settings) {}

    public void close() {}
}
